"""What a running agent has used, against its item's budgets and the day's.

The day's is in the database alone, where every replica sees it and no crash loses it.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from sqlalchemy import Connection

from kraftbot.chain.tasks import AgentTask
from kraftbot.engine import limits
from kraftbot.engine.effects import Allowance, Call
from kraftbot.engine.outcomes import Usage
from kraftbot.errors import Unavailable
from kraftbot.git.blocking import uninterrupted
from kraftbot.sandbox.processes import end
from kraftbot.store import holds, tallies
from kraftbot.tasks.step import Step

RETRY_SECONDS = 1.0
_RENEWALS_A_LAPSE = 5


@dataclass
class Account:
    """One agent's."""

    step: Step
    call: Call
    held_usd: float = 0
    """Set aside for a CLI that keeps to a dollar limit by itself."""

    @property
    def used(self) -> Usage:
        return self.step.metered.get(self.call.path, Usage())

    async def record(self, used: Usage) -> None:
        self.step.metered[self.call.path] = used
        await self._count()

    async def settle(self, reported: Usage) -> None:
        """What a task only claims may spend its own item's budget, but not everyone's day."""
        credible = max(self.step.item.policy.maxima.budget_usd, self.used.cost_usd or 0)
        cost = reported.cost_usd and min(reported.cost_usd, credible)
        await self.record(reported.but(cost_usd=cost))

    async def exhausted(self) -> str | None:
        """The budget that is spent, if one is."""
        together = sum(self.step.metered.values(), Usage())
        spent = _exceeded(self.used, self.call.allowance)
        spent = spent or _exceeded(together, limits.left(self.step.item))
        if not spent and await self._spent_today() >= self.step.operator.budget.daily_usd:
            return "the operator's daily budget"
        return spent

    @contextlib.asynccontextmanager
    async def holding(self) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._release)
            self.held_usd = await self._free_share()
            stack.push_async_callback(end, asyncio.create_task(self._keep_holding()))
            yield

    async def _free_share(self) -> float:
        """Waits while others hold what it needs: they seldom spend all of it."""
        step = self.step
        agents = sum(isinstance(each.task, AgentTask) for each in step.job.calls)
        share = min(self.call.allowance.usd, limits.left(step.item).usd / agents)
        asked = (self.call.session, share, step.operator.budget.daily_usd)
        while (granted := await step.db.write(holds.take, *asked, time.time())) is None:
            # Nobody announces a lapse, so it is found by looking.
            await asyncio.sleep(RETRY_SECONDS)
        return granted

    async def _keep_holding(self) -> None:
        while True:
            await asyncio.sleep(holds.LAPSE_SECONDS / _RENEWALS_A_LAPSE)
            await self._count()

    async def _release(self) -> None:
        with contextlib.suppress(Unavailable):
            await uninterrupted(self.step.db.write(holds.release, self.call.session))

    async def _spent_today(self) -> float:
        """Waits for the database: an agent neither fails for an outage nor spends through it."""
        while True:
            with contextlib.suppress(Unavailable):
                spent = await self.step.db.read(tallies.spent_today, time.time())
                return spent + self.step.uncounted_usd
            await asyncio.sleep(RETRY_SECONDS)

    async def _count(self) -> None:
        # A write that was broken off might have happened, and then be made again.
        await uninterrupted(self._write_down())

    async def _write_down(self) -> None:
        """What an outage keeps out goes with the next cost, or with the step's end."""
        usd = self.step.uncounted_usd
        still_held = max(self.held_usd - (self.used.cost_usd or 0), 0)

        def write(db: Connection, now: float) -> None:
            if self.held_usd:
                holds.renew(db, self.call.session, still_held, now)
            if usd:
                tallies.spend(db, usd, now)

        if usd or self.held_usd:
            self.step.counted_usd += usd
            try:
                await self.step.db.write(write, time.time())
            except Unavailable:
                self.step.counted_usd -= usd


def _exceeded(used: Usage, allowance: Allowance) -> str | None:
    if used.tokens >= allowance.tokens:
        return "the token budget"
    return "the dollar budget" if (used.cost_usd or 0) >= allowance.usd else None
