"""Wiring: the store, a sandbox, the forges and the worker, as one running whole."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import structlog
from pydantic import TypeAdapter

from kraftbot.chain.operator import load_operator
from kraftbot.engine.effects import Effect
from kraftbot.engine.item import Item
from kraftbot.forges.protocol import Forge
from kraftbot.git.mirror import Mirrors
from kraftbot.sandbox.choose import SandboxName, open_sandbox
from kraftbot.service import doorbell, inbox, upkeep
from kraftbot.service.context import Context, News
from kraftbot.service.intake import Intake, repo_of
from kraftbot.service.membership import Alone, Replica
from kraftbot.service.outbox import Outbox
from kraftbot.service.settings import Settings
from kraftbot.service.slots import Slots
from kraftbot.service.storage import open_store
from kraftbot.service.worker import Worker
from kraftbot.store import items, queue
from kraftbot.tasks.agents import load_agents
from kraftbot.tasks.workspaces import Workspaces
from webhooks.events import Delivery

_DELIVERIES_AT_ONCE = 16
_EFFECT: TypeAdapter[Effect] = TypeAdapter(Effect, config={"defer_build": True})

log = structlog.get_logger()


@dataclass
class Service:
    context: Context
    worker: Worker
    intake: Intake
    listening: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once deliveries can reach us, and so can be asked for again."""

    def start(self) -> None:
        self.worker.start(_Dispatcher(self.context, Outbox(self.context, self.worker.tell)))


@contextlib.asynccontextmanager
async def assemble(
    settings: Settings,
    forges: dict[str, Forge],
    *,
    folder: Path,
    sandbox_name: SandboxName,
    scope: Callable[[], Sequence[str]],
) -> AsyncIterator[Service]:
    """With the worker not yet started. `folder`, for mirrors and workspaces, is ours alone."""
    operator = load_operator(settings.state)
    agents = load_agents(operator.policy)
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(doorbell.exclusively(folder))
        db, blobs = await stack.enter_async_context(open_store(settings))
        sandbox = await open_sandbox(settings.for_sandbox(sandbox_name, folder / "sandbox"))
        stack.push_async_callback(sandbox.close)
        workspaces = Workspaces(sandbox, folder / "setups")
        await workspaces.reconcile()
        # A run on someone's checkout is nobody else's business, whatever the database.
        is_replica = db.is_shared and folder == settings.state
        membership = Replica(db, folder, operator.policy) if is_replica else Alone()
        mirrors = Mirrors(folder / "mirrors")
        context = Context(
            db,
            forges,
            mirrors,
            workspaces,
            blobs,
            operator,
            agents,
            membership,
            settings.public_url,
        )
        worker = Worker(db, membership, scope, operator.policy.budget.daily_usd, [_log_events])
        await stack.enter_async_context(membership.joined(worker.wake, worker.let_go))
        stack.push_async_callback(worker.stop, 0)
        yield Service(context, worker, Intake(db, worker.notice, worker.flood))


@contextlib.asynccontextmanager
async def serve(settings: Settings, forges: dict[str, Forge]) -> AsyncIterator[Service]:
    """The service, at work. `forges` may gain entries while it runs."""
    async with assemble(
        settings,
        forges,
        folder=settings.state,
        sandbox_name=settings.sandbox,
        scope=lambda: [f"{name}-%" for name in forges],
    ) as service:
        service.start()
        chores = upkeep.start(service.context, service.intake, service.listening)
        try:
            with doorbell.listen(settings.state, service.worker.wake):
                yield service
        finally:
            for chore in chores:
                chore.cancel()
            await asyncio.gather(*chores, return_exceptions=True)
            await service.worker.stop(settings.drain_seconds)
            for forge in forges.values():
                await forge.close()


class _Dispatcher:
    def __init__(self, context: Context, outbox: Outbox) -> None:
        self._context, self._outbox = context, outbox
        self._slots = Slots(_DELIVERIES_AT_ONCE)

    async def __call__(self, entry: queue.Entry, item: Item | None) -> News:
        if entry.lane.name != queue.INBOX:
            effect = _EFFECT.validate_json(entry.payload)
            news = await self._outbox.perform(effect, item) if item else []
            return {entry.lane.subject: news} if news else {}
        delivery = Delivery.model_validate_json(entry.payload)
        if delivery.event is None:
            return {}
        structlog.contextvars.bind_contextvars(delivery=delivery.id)
        async with self._slots.hold(repo_of(delivery.event).key):
            return await inbox.interpret(self._context, delivery.event, item)


def _log_events(applied: items.Applied) -> None:
    shown = ("task", "status", "session_id", "cycle", "verdict", "kind", "verb", "by", "head_sha")
    for event in applied.events:
        facts = {key: event.payload[key] for key in shown if key in event.payload}
        log.info(
            event.type,
            pull=applied.item and applied.item.name,
            node=event.payload["node_id"],
            **facts,
        )
