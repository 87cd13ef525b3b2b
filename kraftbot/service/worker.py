"""Draining the queue. Nothing polls: a commit starts the lanes that it gave work to."""

import asyncio
import contextlib
import json
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field

import structlog
from pydantic import ValidationError
from sqlalchemy import Connection

from kraftbot.engine.inputs import Broke, Input
from kraftbot.engine.item import Item
from kraftbot.errors import MayRecur, Unavailable
from kraftbot.redaction import redact
from kraftbot.service.context import Interrupted, News
from kraftbot.service.flood import FloodGauge
from kraftbot.service.membership import Alone
from kraftbot.store import items, queue
from kraftbot.store.database import Database, insist
from kraftbot.store.leases import LeaseLost
from kraftbot.store.queue import Entry, Lane, Posting

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 30
_MOST_FAULTS = 6
_LAST_WORDS_SECONDS = 5
_REPEAT_PAUSE_SECONDS = (1, 2)

log = structlog.get_logger()

Handler = Callable[[Entry, Item | None], Awaitable[News]]
Observer = Callable[[items.Applied], None]
Due = tuple[Entry | None, Item | ValidationError | None]
"""A lane's first entry and its item. An item that cannot be read fails only its own entries."""


@dataclass
class Worker:
    db: Database
    membership: Alone
    scope: Callable[[], Sequence[str]]
    """The subjects that this worker serves, as SQL LIKE patterns."""
    daily_usd: float
    observers: list[Observer] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.flood = FloodGauge()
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

    def let_go(self) -> None:
        """Break off all work, which another replica may be doing by now."""
        log.warning("this replica's lease has lapsed")
        for task in self._draining.values():
            # Soon and not now: a task that has yet to begin would never clean up after itself.
            asyncio.get_running_loop().call_soon(task.cancel)

    async def stop(self, grace: float) -> None:
        """Let what is running finish, for so long. The rest runs after the next start."""
        self._stopping = True
        if self._timer:
            self._timer.cancel()
        running = list(self._draining.values())
        if running:
            await self.membership.keep_only({lane.subject for lane in self._draining})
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
            if self._timer_at <= at:
                self.wake()  # It was due, and had yet to ring.
        self._timer_at = at
        self._timer = asyncio.get_running_loop().call_later(at - time.time(), self._ring)

    def _ring(self) -> None:
        self._timer = None
        self.wake()

    async def _scan_when_rung(self) -> None:
        while await self._bell.wait():
            self._bell.clear()
            lanes, later = await insist(lambda: self.db.read(self._due, self.scope()))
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
        last: str | None = None
        following: Due | None = None
        try:
            while not self._stopping:
                if self.flood.is_high and lane.name != queue.CANCEL:
                    await self.flood.give_way()
                    following = None  # The item may have moved on meanwhile.
                if following is None:
                    self._refilled.discard(lane)
                    following = await insist(lambda: self.db.read(self._next_in, lane))
                (entry, item), following = following, None
                if entry and entry.due_at <= time.time():
                    following = await self._work(entry, item)
                    if lane.name == queue.INBOX and entry.payload == last:
                        # The same hint again and again must not use up the forge's rate limit.
                        # Lanes that are flooded together must not all wake together.
                        await asyncio.sleep(random.uniform(*_REPEAT_PAUSE_SECONDS))
                        following = None
                    last = entry.payload
                elif lane not in self._refilled:
                    if entry:
                        self._wake_at(entry.due_at)
                    return
        finally:
            del self._draining[lane]

    async def _work(self, entry: Entry, item: Item | ValidationError | None) -> Due | None:
        """Returns what follows in the lane, if that is known."""
        try:
            if isinstance(item, ValidationError):
                raise item
            return await self._settle(await self._handle(entry, item), entry)
        except Interrupted as interrupted:
            if not isinstance(interrupted.cause, Exception):
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(
                        self._settle(interrupted.news, None), _LAST_WORDS_SECONDS
                    )
                raise interrupted.cause from None
            await self._settle(interrupted.news, None)
            await self._setback(entry, interrupted.cause)
        except LeaseLost:
            log.warning("taken over by another replica")
        except Exception as error:
            await self._setback(entry, error)
        return None

    async def _settle(self, news: News, done: Entry | None) -> Due | None:
        """Apply the news. The same transaction reads what follows `done`, which saves one."""

        def record(db: Connection) -> tuple[list[items.Applied], Due | None]:
            if done:
                self.membership.fence(db, done.lane.subject)
                if not queue.finish(db, done):
                    return [], None
            now = time.time()
            moved = [items.apply(db, key, each, now, self.daily_usd) for key, each in news.items()]
            return moved, self._next_in(db, done.lane) if done else None

        moved, following = await insist(lambda: self.db.write(record))
        for applied in moved:
            self.notice(applied.postings)
            for observe in self.observers:
                observe(applied)
        return following

    async def _setback(self, entry: Entry, error: Exception) -> None:
        """An outage is waited out for as long as it lasts. Anything else gets a few tries."""
        is_outage = isinstance(error, Unavailable | OSError) and not isinstance(error, MayRecur)
        problem = redact(str(error) or repr(error))
        if is_outage:
            log.warning("delayed", why=problem)
        else:
            log.error("failed", tries=entry.faults + 1, exc_info=error)
        if not is_outage and entry.faults + 1 >= _MOST_FAULTS:
            await self._give_up(entry, problem)
            return
        backoff = min(_LONGEST_DELAY, _FIRST_DELAY * 2 ** min(entry.delays + entry.faults, 20))
        until = time.time() + (getattr(error, "retry_after", None) or backoff)

        def postpone(db: Connection) -> None:
            self.membership.fence(db, entry.lane.subject)
            queue.postpone(db, entry, until, problem, fault=not is_outage)

        with contextlib.suppress(LeaseLost):
            await insist(lambda: self.db.write(postpone))

    async def _give_up(self, entry: Entry, problem: str) -> None:
        log.error("given up", why=problem)
        job = json.loads(entry.payload).get("id") if entry.lane.name == queue.WORK else None
        try:
            await self._settle({entry.lane.subject: [Broke(job, problem)]} if job else {}, entry)
        except Exception:
            log.exception("the item cannot be told")
            await self._settle({}, entry)

    def _due(self, db: Connection, scope: Sequence[str]) -> tuple[list[Lane], float | None]:
        lanes, later = queue.due(db, scope, time.time())
        theirs = self.membership.not_ours(db, {lane.subject for lane in lanes})
        return [lane for lane in lanes if lane.subject not in theirs], later

    def _next_in(self, db: Connection, lane: Lane) -> Due:
        entry = queue.first(db, lane)
        if entry is None or not self.membership.claim(db, lane.subject):
            return None, None
        try:
            return entry, items.load(db, lane.subject)
        except ValidationError as unreadable:
            return entry, unreadable
