"""Draining the queue. Nothing polls: a commit starts the lanes that it gave work to."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import structlog
from sqlalchemy import Connection

from kraftbot.engine.inputs import Broke, Input
from kraftbot.engine.item import Item
from kraftbot.errors import Unavailable
from kraftbot.redaction import redact
from kraftbot.service.context import Interrupted, News
from kraftbot.store import items, queue
from kraftbot.store.database import Database
from kraftbot.store.queue import Entry, Lane, Posting

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 60
_MOST_FAULTS = 6
_STORE_RETRY_SECONDS = 1

T = TypeVar("T")
log = structlog.get_logger()

Handler = Callable[[Entry, Item | None], Awaitable[News]]
Observer = Callable[[items.Applied], None]


@dataclass
class Worker:
    db: Database
    scope: Callable[[], Sequence[str]]
    """The subjects that this worker serves, as SQL LIKE patterns."""
    daily_usd: float
    observers: list[Observer] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._draining: dict[Lane, asyncio.Task[None]] = {}
        self._refilled: set[Lane] = set()
        self._bell = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = 0.0
        self._scanner: asyncio.Task[None] | None = None
        self._stopping = False

    def start(self, handle: Handler) -> None:
        self._handle = handle
        self._scanner = asyncio.create_task(self._scan_when_rung())
        self.wake()

    def wake(self) -> None:
        """Look for work that someone else has queued."""
        self._bell.set()

    def notice(self, postings: Iterable[Posting]) -> None:
        now = time.time()
        for posting in postings:
            if posting.due_at <= now:
                self._kick(posting.lane)
            else:
                self._wake_at(posting.due_at)

    async def tell(self, key: str, news: Sequence[Input]) -> None:
        await self._settle({key: news}, None)

    async def stop(self, grace: float) -> None:
        """Let what is running finish, for so long. The rest runs after the next start."""
        self._stopping = True
        if self._timer:
            self._timer.cancel()
        running = list(self._draining.values())
        if running:
            await asyncio.wait(running, timeout=grace)
        tasks = [*running, *filter(None, [self._scanner])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _wake_at(self, at: float) -> None:
        if self._timer and time.time() < self._timer_at <= at:
            return
        if self._timer:
            self._timer.cancel()
        self._timer_at = at
        self._timer = asyncio.get_running_loop().call_later(at - time.time(), self._ring)

    def _ring(self) -> None:
        self._timer = None
        self.wake()

    async def _scan_when_rung(self) -> None:
        while await self._bell.wait():
            self._bell.clear()
            lanes, later = await self._insist(
                lambda: self.db.read(queue.due, self.scope(), time.time())
            )
            for lane in lanes:
                self._kick(lane)
            if later is not None:
                self._wake_at(later)

    def _kick(self, lane: Lane) -> None:
        if lane in self._draining:
            self._refilled.add(lane)
        elif not self._stopping:
            self._draining[lane] = asyncio.create_task(self._drain(lane))

    async def _drain(self, lane: Lane) -> None:
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(item=lane.subject, lane=lane.name)
        try:
            while not self._stopping:
                self._refilled.discard(lane)
                entry, state = await self._insist(lambda: self.db.read(_next_in, lane))
                if entry and entry.due_at <= time.time():
                    await self._work(entry, state)
                elif lane not in self._refilled:
                    if entry:
                        self._wake_at(entry.due_at)
                    return
        finally:
            del self._draining[lane]

    async def _work(self, entry: Entry, state: str | None) -> None:
        try:
            await self._settle(await self._handle(entry, items.parse(state)), entry)
        except Interrupted as interrupted:
            await self._settle(interrupted.news, None)
            if not isinstance(interrupted.cause, Exception):
                raise interrupted.cause from None
            await self._setback(entry, interrupted.cause)
        except Exception as error:
            await self._setback(entry, error)

    async def _settle(self, news: News, done: Entry | None) -> None:
        def record(db: Connection) -> list[items.Applied]:
            if done:
                queue.finish(db, done)
            now = time.time()
            return [items.apply(db, key, each, now, self.daily_usd) for key, each in news.items()]

        for applied in await self._insist(lambda: self.db.write(record)):
            self.notice(applied.postings)
            for observe in self.observers:
                observe(applied)

    async def _setback(self, entry: Entry, error: Exception) -> None:
        """An outage is waited out for as long as it lasts. Anything else gets a few tries."""
        is_outage, problem = (
            isinstance(error, Unavailable | OSError),
            redact(str(error) or repr(error)),
        )
        if is_outage:
            log.warning("delayed", why=problem)
        else:
            log.error("failed", tries=entry.faults + 1, exc_info=error)
        if not is_outage and entry.faults + 1 >= _MOST_FAULTS:
            await self._give_up(entry, problem)
            return
        backoff = min(_LONGEST_DELAY, _FIRST_DELAY * 2 ** min(entry.delays + entry.faults, 20))
        until = time.time() + (getattr(error, "retry_after", None) or backoff)
        await self._insist(
            lambda: self.db.write(queue.postpone, entry, until, problem, fault=not is_outage)
        )

    async def _give_up(self, entry: Entry, problem: str) -> None:
        log.error("given up", why=problem)
        job = json.loads(entry.payload).get("id") if entry.lane.name == queue.WORK else None
        try:
            await self._settle({entry.lane.subject: [Broke(job, problem)]} if job else {}, entry)
        except Exception:
            log.exception("the item cannot be told")
            await self._settle({}, entry)

    async def _insist(self, transaction: Callable[[], Awaitable[T]]) -> T:
        """Wait for the database rather than lose what a task has done."""
        while True:
            try:
                return await transaction()
            except Unavailable as outage:
                log.warning("delayed", why=str(outage))
                await asyncio.sleep(_STORE_RETRY_SECONDS)


def _next_in(db: Connection, lane: Lane) -> tuple[Entry | None, str | None]:
    entry = queue.first(db, lane)
    return entry, items.state_of(db, lane.subject) if entry else None
