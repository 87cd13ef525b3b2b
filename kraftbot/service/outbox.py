"""Carrying out the rules' effects."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from kraftbot.chain.tasks import runs_in_sandbox
from kraftbot.ci.survey import survey
from kraftbot.conversation.reconciler import Reconciler
from kraftbot.engine import effects, inputs
from kraftbot.engine.inputs import Input
from kraftbot.engine.item import Item
from kraftbot.errors import NotFound, Refused, Unavailable
from kraftbot.git.push import push
from kraftbot.service import preparing
from kraftbot.service.context import Context, Interrupted
from kraftbot.service.inbox import read_pull
from kraftbot.service.slots import Slots
from kraftbot.store import items
from kraftbot.tasks import runner
from kraftbot.tasks.step import Step

_FETCHES_AT_ONCE = 8

Tell = Callable[[str, Sequence[Input]], Awaitable[None]]


class Outbox:
    def __init__(self, context: Context, tell: Tell) -> None:
        """`tell` gives the rules news while the work that has it goes on."""
        self._context, self._tell = context, tell
        self._task_slots = Slots(context.operator.policy.max_concurrent)
        self._fetch_slots = Slots(_FETCHES_AT_ONCE)
        self._jobs: dict[str, asyncio.Task[Sequence[Input]]] = {}
        self._publishing: weakref.WeakValueDictionary[str, asyncio.Lock] = (
            weakref.WeakValueDictionary()
        )

    async def perform(self, effect: effects.Effect, item: Item) -> Sequence[Input]:
        match effect:
            case effects.Prepare() | effects.RunStep() | effects.Push():
                is_current = item.job is not None and item.job.id == effect.id
                return await self._do_job(effect, item) if is_current else []
            case effects.Cancel():
                if running := self._jobs.get(effect.job):
                    running.cancel()
            case effects.Release():
                await self._context.workspaces.discard(item.key)
            case effects.Publish():
                await self._publish(item)
            case effects.React():
                await self._react(effect, item)
            case effects.Alarm():
                return [inputs.Tick()]
            case effects.Reread():
                return [await self._reread(item)]
            case effects.SurveyCi():
                return await self._survey(effect, item)
            case effects.RerunCi():
                return await self._rerun(effect, item)
        return []

    async def _do_job(self, job: effects.Job, item: Item) -> Sequence[Input]:
        if isinstance(job, effects.Prepare):
            return await self._cancellable(job.id, self._prepare(job, item))
        if isinstance(job, effects.Push):
            return await self._cancellable(job.id, self._push(job, item))
        step = self._step(job, item)
        try:
            return await self._cancellable(job.id, self._run(step)) or [runner.interrupted(step)]
        except BaseException as cause:
            if not step.metered:
                raise
            raise Interrupted(cause, {item.key: [runner.interrupted(step)]}) from None

    async def _cancellable(
        self, job: str, work: Coroutine[Any, Any, Sequence[Input]]
    ) -> Sequence[Input]:
        """No news, if the rules cancel it."""
        self._jobs[job] = asyncio.create_task(work)
        try:
            return await self._jobs[job]
        except asyncio.CancelledError:
            lane = asyncio.current_task()
            if lane and lane.cancelling():
                raise
            return []
        finally:
            del self._jobs[job]

    async def _prepare(self, job: effects.Prepare, item: Item) -> Sequence[Input]:
        async with self._fetch_slots.hold(item.pull.repo.key):
            return [await preparing.prepare(self._context, item, job)]

    def _step(self, job: effects.RunStep, item: Item) -> Step:
        context = self._context
        return Step(
            item=item,
            job=job,
            forge=context.forge(item),
            mirror=context.mirror(item),
            workspaces=context.workspaces,
            db=context.db,
            blobs=context.blobs.fenced(lambda db: context.membership.fence(db, item.key)),
            operator=context.operator.policy,
            publish=lambda: self._publish(item),
            announce=lambda run: self._tell(item.key, [run]),
        )

    async def _run(self, step: Step) -> Sequence[Input]:
        needs_room = any(runs_in_sandbox(call.task) for call in step.job.calls)
        async with self._room_for(step.item) if needs_room else contextlib.nullcontext():
            await preparing.restore(self._context, step.item)
            held_up = time.time() - max(call.started_at for call in step.job.calls)
            finished = await runner.run_step(step, self._context.agents)
        return [*step.news, replace(finished, held_up=held_up) if needs_room else finished]

    @contextlib.asynccontextmanager
    async def _room_for(self, item: Item) -> AsyncIterator[None]:
        membership = self._context.membership
        # The oldest item first, so that items finish rather than all advance a little.
        async with (
            self._task_slots.hold(item.pull.repo.key, item.created_at),
            membership.turn(item.key),
        ):
            if not membership.trusts_workspace(item.key):
                await self._context.workspaces.discard(item.key)
            membership.note_use(item.key)
            yield

    async def _push(self, job: effects.Push, item: Item) -> Sequence[Input]:
        pull = item.pull
        await preparing.restore(self._context, item)
        # Findings come before the commit that mends them. A failure is its own lane's to retry.
        with contextlib.suppress(Refused, Unavailable):
            await self._publish(item)
        try:
            if not pull.push_url:
                raise Refused(pull.push_obstacle)
            remote = await self._context.forge(item).pulls(pull.repo).remote(pull.push_url)
            await push(self._context.mirror(item), remote, job.commit, pull.head_branch, job.lease)
        except Refused as refusal:
            return [inputs.PushRefused(job.id, str(refusal))]
        except Unavailable as outage:
            # The branch may have moved. And a call to the API renews a token that has died.
            raise Interrupted(outage, {item.key: [await self._reread(item)]}) from None
        return [inputs.Pushed(job.id)]

    async def _reread(self, item: Item) -> inputs.PullSeen:
        return await read_pull(self._context.forge(item).pulls(item.pull.repo), item.pull.number)

    async def _publish(self, item: Item) -> None:
        context, forge = self._context, self._context.forge(item)
        if not forge.traits.hosted:
            return
        async with self._publishing.setdefault(item.key, asyncio.Lock()):
            latest = await context.db.read(items.load, item.key)
            item = latest or item
            reconciler = Reconciler(
                item=item,
                api=forge.api(item.pull.repo),
                identity=await forge.identity(),
                traits=forge.traits,
                mirror=context.mirror(item),
                restore=lambda: self._try_to_restore(item),
                display=await context.display(item.key),
                save=lambda state: context.db.write(self._save_display, item.key, state),
                shares_head=await self._shares_head(item),
                url=context.public_url and f"{context.public_url.rstrip('/')}/items/{item.key}",
            )
            await reconciler.run()

    async def _try_to_restore(self, item: Item) -> None:
        # A branch that is gone for good must not keep the rest from being shown.
        with contextlib.suppress(Interrupted, Refused):
            await preparing.restore(self._context, item)

    def _save_display(self, db: Connection, key: str, state: str) -> None:
        # It is saved before each write to the forge, so a replica that lost the item makes none.
        self._context.membership.fence(db, key)
        items.save_display(db, key, state)

    async def _shares_head(self, item: Item) -> bool:
        if not (item.end and item.end.how == "excluded"):
            return False
        on_head = await self._context.db.read(items.open_in, item.pull.repo.key, item.head.sha)
        return any(other.status != "completed" for other in on_head)

    async def _react(self, react: effects.React, item: Item) -> None:
        api = self._context.forge(item).api(item.pull.repo)
        with contextlib.suppress(NotFound):
            await api.react(item.pull.number, react.to, react.id, accepted=react.accepted)

    async def _survey(self, job: effects.SurveyCi, item: Item) -> Sequence[Input]:
        if job.head != item.head.sha:
            return []
        if isinstance(item.job, effects.Prepare):
            raise Unavailable("the repository's policy has not been read yet")
        api, patterns = (
            self._context.forge(item).api(item.pull.repo),
            item.policy.ci.infrastructure_patterns,
        )
        runs = [run for run in await api.ci_runs(job.head) if run.kind == "workflow"]
        failed = [run for run in runs if run.verdict in ("failed", "cancelled")]
        surveys = [await survey(api, run, patterns) for run in failed]
        broken = tuple(each.broken() for each in surveys if each.cause == "infrastructure")
        return [inputs.CiBroke(job.head, broken)] if broken else []

    async def _rerun(self, rerun: effects.RerunCi, item: Item) -> Sequence[Input]:
        try:
            if rerun.head != item.head.sha or item.status == "abandoned":
                raise Refused("the pull request had moved on")
            await self._context.forge(item).api(item.pull.repo).rerun(rerun.run_id, rerun.attempt)
        except Refused as refusal:
            return [inputs.RerunRefused(rerun.run_id, rerun.attempt, str(refusal))]
        return []
