"""`kraftbot run`: the same engine and worker, on one checkout, until it ends or needs a person."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass

from kraftbot.engine.inputs import Command, Commands
from kraftbot.engine.item import Item
from kraftbot.engine.turn import Event
from kraftbot.forges.local import Checkout, LocalForge
from kraftbot.sandbox.choose import SandboxName
from kraftbot.service.inbox import read_pull
from kraftbot.service.service import Service, assemble
from kraftbot.service.settings import Settings
from kraftbot.service.storage import folder_of
from kraftbot.store import items

_WORKING = ("queued", "active", "waiting")


@dataclass(frozen=True)
class LocalRun:
    checkout: Checkout
    base: str
    edits: str | None
    rule_files: Mapping[str, bytes]
    sandbox: SandboxName


@dataclass(frozen=True)
class Finished:
    item: Item
    events: list[Event]
    branch: str | None
    """Where the repairs that held are."""


async def run_locally(
    settings: Settings, run: LocalRun, progress: Callable[[Event], None]
) -> Finished:
    repo, scope = run.checkout.repo, list[str]()
    folder = folder_of(settings, repo)
    async with assemble(
        settings, {}, folder=folder, sandbox_name=run.sandbox, scope=lambda: scope
    ) as service:
        context = service.context
        mirror = context.mirrors.of(repo.key)
        forge = context.forges["local"] = LocalForge(run.checkout, mirror)
        unchanged = await forge.stage(run.base, run.edits, run.rule_files)
        last = await context.db.read(items.latest_in, repo.key)
        # `kraftbot item` has told the last run to go on, and nothing has changed since.
        goes_on = last if last and unchanged and _is_working(last) else None
        number = goes_on.pull.number if goes_on else 1 + (last.pull.number if last else 0)
        key = repo.item_key(number)
        scope.append(key)
        wanted = {key, context.workspaces.base_name(repo.key)}
        earlier = set(await context.workspaces.reconcile()) - wanted
        tidying = asyncio.gather(*map(context.workspaces.discard, earlier))
        if not goes_on:
            await forge.rewind()
        async with _watching(service, key, progress) as ended:
            service.start()
            await service.worker.tell(key, [await read_pull(forge, number, invited=True)])
            item = await ended
        await tidying
        if item.end:
            await context.workspaces.discard(key)
        repaired = await forge.repaired()
        branch = run.checkout.receive(mirror.path, repaired) if repaired else None
        return Finished(item, await context.db.read(items.history, key), branch)


def _is_working(item: Item) -> bool:
    return item.status in _WORKING or item.job is not None


@contextlib.asynccontextmanager
async def _watching(
    service: Service, key: str, progress: Callable[[Event], None]
) -> AsyncIterator[asyncio.Future[Item]]:
    ended: asyncio.Future[Item] = asyncio.get_running_loop().create_future()

    def observe(applied: items.Applied) -> None:
        for event in applied.events:
            progress(event)
        if applied.item and not (_is_working(applied.item) or ended.done()):
            ended.set_result(applied.item)

    service.worker.observers.append(observe)
    try:
        yield ended
    except asyncio.CancelledError:
        await service.worker.tell(key, [Commands("you", (Command("abandon"),))])
        raise
