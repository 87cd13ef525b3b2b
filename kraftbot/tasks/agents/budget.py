"""What running agents have used, against the budgets that they share."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from kraftbot.chain.tasks import AgentTask
from kraftbot.engine import limits
from kraftbot.engine.effects import Allowance, Call
from kraftbot.engine.outcomes import Usage
from kraftbot.tasks.step import Step

_DAY = 86400


@dataclass(eq=False)
class Account:
    """One agent's."""

    treasury: "Treasury"
    step: Step
    call: Call
    held_usd: float = 0
    """Set aside for a CLI that keeps to a dollar limit by itself."""

    @property
    def used(self) -> Usage:
        return self.step.metered.get(self.call.path, Usage())

    def record(self, used: Usage) -> None:
        self.step.metered[self.call.path] = used

    def settle(self, reported: Usage) -> None:
        """What a task only claims may spend its own item's budget, but not everyone's day."""
        credible = max(self.step.item.policy.maxima.budget_usd, self.used.cost_usd or 0)
        self.record(reported.but(cost_usd=reported.cost_usd and min(reported.cost_usd, credible)))

    async def exhausted(self) -> str | None:
        """The budget that is spent, if one is."""
        together = sum(self.step.metered.values(), Usage())
        spent = _exceeded(self.used, self.call.allowance)
        spent = spent or _exceeded(together, limits.left(self.step.item))
        if not spent and await self.treasury.left_today(self.step) <= 0:
            return "the operator's daily budget"
        return spent


class Treasury:
    """The store learns a cost only when its step ends. This knows it from the first request."""

    def __init__(self) -> None:
        self._accounts: set[Account] = set()
        self._closed = asyncio.Event()
        self._day, self._settled_usd = 0, 0.0

    @contextlib.asynccontextmanager
    async def account(self, step: Step, call: Call, *, holds: bool) -> AsyncIterator[Account]:
        held = await self._free_share(step, call) if holds else 0
        account = Account(self, step, call, held)
        self._accounts.add(account)
        try:
            yield account
        finally:
            self._accounts.remove(account)
            self._settled_usd += _cost([account.used])
            self._closed.set()
            self._closed = asyncio.Event()

    async def left_today(self, step: Step) -> float:
        day = int(time.time() // _DAY)
        billed = await step.spent_today()
        if day > self._day:
            self._day, self._settled_usd = day, 0
        if day == self._day:
            # The store is ahead after a restart or another replica's work, and otherwise behind.
            self._settled_usd = max(self._settled_usd, billed)
        running = _cost(account.used for account in self._accounts)
        return step.operator.budget.daily_usd - self._settled_usd - running

    async def _free_share(self, step: Step, call: Call) -> float:
        """Waits while others hold what it needs: they seldom spend all of it."""
        agents = sum(isinstance(each.task, AgentTask) for each in step.job.calls)
        share = min(call.allowance.usd, limits.left(step.item).usd / agents)
        while True:
            left = await self.left_today(step)
            held = sum(max(each.held_usd - _cost([each.used]), 0) for each in self._accounts)
            if not held or left - held >= share:
                return max(min(share, left), 0)
            await self._closed.wait()


def _cost(usages: Iterable[Usage]) -> float:
    return sum(usage.cost_usd or 0 for usage in usages)


def _exceeded(used: Usage, allowance: Allowance) -> str | None:
    if used.tokens >= allowance.tokens:
        return "the token budget"
    return "the dollar budget" if _cost([used]) >= allowance.usd else None
