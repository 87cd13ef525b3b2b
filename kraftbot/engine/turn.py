"""One transition under way: the item being changed, and what has followed so far."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kraftbot.engine.effects import Effect, Job
from kraftbot.engine.inputs import World
from kraftbot.engine.item import Item, NodeRecord, NodeRun, Phase
from kraftbot.engine.outcomes import Suggestion
from kraftbot.engine.records import Note, Offer, Remark, Stop, StopKind

T = TypeVar("T")
_NOTES_KEPT = 100
_REMARKS_KEPT = 30


@dataclass(frozen=True)
class Event:
    type: str
    at: float
    payload: dict[str, Any]

    def flat(self) -> dict[str, Any]:
        return {"type": self.type, "at": self.at, **self.payload}


def keep_last(entries: list[T], entry: T, most: int) -> None:
    entries.append(entry)
    del entries[:-most]


@dataclass
class Turn:
    item: Item
    world: World
    events: list[Event] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)

    @property
    def now(self) -> float:
        return self.world.now

    @property
    def run(self) -> NodeRun:
        assert self.item.run, "only an item inside a node is asked for its run"
        return self.item.run

    @property
    def record(self) -> NodeRecord:
        return self.item.nodes[self.run.node]

    def next_serial(self) -> int:
        self.item.serial += 1
        return self.item.serial

    def new_id(self) -> str:
        """Unique without randomness, so that the same inputs give the same item."""
        seed = f"{self.item.key} {self.item.created_at} {self.next_serial()}"
        return hashlib.sha256(seed.encode()).hexdigest()[:20]

    def emit(self, type: str, at: float | None = None, **payload: Any) -> None:
        node_id = self.item.run.node if self.item.run else None
        self.events.append(Event(type, at or self.now, {"node_id": node_id, **payload}))

    def start(self, job: Job) -> None:
        self.item.job = job
        self.effects.append(job)

    def claim(self, job_id: str) -> Job | None:
        """Take the current job off the item, if this answer is to it."""
        job = self.item.job
        if job is None or job.id != job_id:
            return None
        self.item.job = None
        return job

    def remark(self, remark: Remark) -> None:
        if remark not in self.record.remarks:
            keep_last(self.record.remarks, remark, _REMARKS_KEPT)

    def note(self, **fields: Any) -> None:
        item = self.item
        node = item.run.node if item.run else None
        note = Note(id=self.next_serial(), node=node, head=item.head.sha, **fields)
        keep_last(item.notes, note, _NOTES_KEPT)

    def stop(
        self,
        kind: StopKind,
        reason: str,
        suggestion: Suggestion | None = None,
        *,
        question: str = "",
        pushable: bool = True,
        announce: bool = True,
        **note: Any,
    ) -> None:
        """Wait for a person, and tell them why."""
        item = self.item
        if item.run and kind not in ("gate", "apply"):
            suggestion = suggestion or item.run.suggestion or item.run.recovery_suggestion
        item.wait = None
        item.stop = Stop(kind=kind, reason=reason, suggestion=suggestion, question=question)
        self.emit(
            "item_stopped",
            kind=kind,
            reason=reason,
            suggested_action=suggestion.model_dump() if suggestion else None,
        )
        if announce:
            self.note(kind="stop", stop=item.stop, offer=self._offer(kind, pushable), **note)
            item.stop = item.stop.but(note=item.notes[-1].id)

    def _offer(self, kind: StopKind, pushable: bool) -> Offer | None:
        item = self.item
        if not (item.unpushed and item.plan):
            return None
        finished = item.run and item.run.phase == Phase.FINISH
        tested = finished and not item.plan.rules.shipped
        return Offer(
            head=item.head.sha,
            merge_base=item.plan.merge_base,
            commits=tuple(item.unpushed),
            standing="unproven" if kind != "apply" else "held" if tested else "untested",
            pushable=pushable and not item.push_obstacle,
        )
