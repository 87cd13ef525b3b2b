"""Storing deliveries before they are acknowledged, many to a commit."""

import asyncio
import time
from collections.abc import Callable, Sequence

from kraftbot.engine.pulls import Repo
from kraftbot.service.flood import FloodGauge
from kraftbot.store import deliveries, queue
from kraftbot.store.database import Database
from kraftbot.store.queue import Lane, Posting
from webhooks.events import Delivery, Event, PullChanged

# Looking for repeats takes a parameter for each, and a statement may have only so many.
_BATCH = 1_000
# A request that has been read takes so many turns of the event loop to get here.
_TURNS_TO_ARRIVE = 2


def repo_of(event: Event) -> Repo:
    source = event.repo
    return Repo(
        forge=source.forge, id=source.id, name=source.name, installation=source.installation
    )


def subject_of(event: Event) -> str:
    """The item that an event is about, or else its repository."""
    repo, number = repo_of(event), getattr(event, "number", None)
    return repo.item_key(number) if number else repo.key


def _posting(id: str, event: Event) -> Posting:
    """Hints that only say "look again" are made alike, so that a run of them shares one look."""
    is_hint = isinstance(event, PullChanged) and event.action == "other"
    payload = Delivery(id="hint" if is_hint else id, event=event).model_dump_json()
    return Posting(Lane(subject_of(event), queue.INBOX), payload, time.time(), is_hint)


class Intake:
    def __init__(
        self, db: Database, notice: Callable[[Sequence[Posting]], None], flood: FloodGauge
    ) -> None:
        self._db, self._notice, self._flood = db, notice, flood
        self._waiting: list[tuple[str, Posting, asyncio.Future[None]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def accept(self, delivery: Delivery) -> None:
        """Returns once the delivery is on disk. Raises `Unavailable` if it cannot be."""
        if delivery.event is None:
            return
        posting = _posting(delivery.id, delivery.event)
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((f"{delivery.event.repo.forge} {delivery.id}", posting, stored))
        self._writer = self._writer or asyncio.create_task(self._write())
        await stored

    async def _write(self) -> None:
        while self._waiting:
            for _ in range(_TURNS_TO_ARRIVE):
                await asyncio.sleep(0)
            waiting, self._waiting = self._waiting[:_BATCH], self._waiting[_BATCH:]
            self._flood.count(len(waiting))
            batch = {id: posting for id, posting, _ in waiting}
            failure = None
            try:
                self._notice(await self._db.write_first(deliveries.receive, batch, time.time()))
            except Exception as error:
                failure = error
            for stored in (each for *_, each in waiting if not each.cancelled()):
                if failure:
                    stored.set_exception(failure)
                else:
                    stored.set_result(None)
        self._writer = None
