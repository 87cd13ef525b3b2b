"""What `view` and `item` do to the store. It works the same whether or not a server runs."""

import time
from dataclasses import dataclass

from pydantic import SecretStr

from kraftbot.chain.errors import hint
from kraftbot.chain.operator import load_operator
from kraftbot.engine.history import task_runs
from kraftbot.engine.inputs import Command, Commands
from kraftbot.engine.item import Item
from kraftbot.engine.turn import Event
from kraftbot.errors import Misconfiguration
from kraftbot.git import diffs
from kraftbot.git.mirror import Mirrors
from kraftbot.service import doorbell
from kraftbot.service.settings import load_settings
from kraftbot.service.storage import folder_of, open_store
from kraftbot.store import dialects, items, moving, queue
from kraftbot.store.blobs import log_of
from kraftbot.store.database import Database


@dataclass(frozen=True)
class Story:
    item: Item
    events: list[Event]
    delays: list[str]


@dataclass(frozen=True)
class Log:
    task: str
    role: str
    session_id: str
    log: str


@dataclass(frozen=True)
class Obeyed:
    item: Item
    refusal: str | None
    heard: bool
    """A server is running, and has been woken."""


async def item_names() -> list[str]:
    return [listed.name for listed in await listing(None)]


async def listing(status: str | None) -> list[items.Listed]:
    async with open_store(load_settings()) as (db, _):
        return await db.read(items.listing, status=status)


async def story(id: str) -> Story:
    async with open_store(load_settings()) as (db, _):
        item = await _find(db, id)
        events = await db.read(items.history, item.key)
        return Story(item, events, await db.read(queue.delays, item.key))


async def logs(id: str, only: str | None) -> list[Log]:
    async with open_store(load_settings()) as (db, blobs):
        found = []
        for run in task_runs(await db.read(items.history, (await _find(db, id)).key)):
            wanted = only is None or only == run.session or only in run.task
            if wanted and (data := await blobs.get(log_of(run.session))) is not None:
                found.append(Log(run.task, run.role, run.session, data.decode(errors="replace")))
        return found


async def patch(id: str) -> str:
    settings = load_settings()
    async with open_store(settings) as (db, _):
        item = await _find(db, id)
    mirror = Mirrors(folder_of(settings, item.pull.repo) / "mirrors").of(item.pull.repo.key)
    if not await mirror.has(item.tip):
        raise Misconfiguration(f"This machine has no copy of {item.tip[:7]}.")
    return await diffs.patch(mirror, item.head.sha, item.tip)


async def command(id: str, verb: str, text: str) -> Obeyed:
    settings = load_settings()
    daily_usd = load_operator(settings.state).policy.budget.daily_usd
    async with open_store(settings) as (db, _):
        item = await _find(db, id)
        said = Commands("the operator", (Command(verb, text),))
        applied = await db.write(items.apply, item.key, [said], time.time(), daily_usd)
        await db.write(dialects.notify)
    refusals = (event.payload["why"] for event in applied.events if event.type == "command_refused")
    return Obeyed(
        applied.item or item, next(refusals, None), db.is_shared or doorbell.ring(settings.state)
    )


async def move_database(address: str) -> dict[str, int]:
    settings = load_settings()
    target = settings.model_copy(update={"database_url": SecretStr(address)})
    with doorbell.exclusively(settings.state):
        async with open_store(settings) as (old, _), open_store(target) as (new, _):
            if old.is_shared or not new.is_shared:
                raise Misconfiguration(
                    "This moves SQLite to PostgreSQL. Leave KRAFT_DATABASE_URL as the server has "
                    "it now, and give a postgresql:// address."
                )
            return await new.write(moving.copy_in, settings.database, settings.state / "run")


async def _find(db: Database, id: str) -> Item:
    forge, _, name = id.rpartition(":")
    matches = [each for each in await db.read(items.named, name) if each.key.startswith(forge)]
    forges = sorted({each.key.partition("-")[0] for each in matches})
    if len(forges) > 1:
        raise Misconfiguration(f"Say which: {' or '.join(f'{each}:{name}' for each in forges)}.")
    if matches and (item := await db.read(items.load, matches[0].key)):
        return item
    recent = [each.name for each in await db.read(items.listing, limit=5)]
    raise Misconfiguration(f"There is no item {id}. {hint(name, recent)}")
