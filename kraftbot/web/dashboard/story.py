"""An item's chain, rounds and task runs, in the shape in which its page shows them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kraftbot.chain.nodes import ExecNode, Node
from kraftbot.chain.stages import measuring
from kraftbot.engine.effects import RunStep
from kraftbot.engine.history import task_runs
from kraftbot.engine.item import Item
from kraftbot.engine.records import Round
from kraftbot.engine.turn import Event

_CHART_HEIGHT = 120


@dataclass(frozen=True)
class Link:
    """A node of the chain."""

    id: str
    state: str
    tasks: Sequence[str]


@dataclass(frozen=True)
class Bar:
    """A round, with its findings by where they came from."""

    round: Round
    counts: dict[str, int]
    scale: float

    def height(self, kind: str) -> int:
        # Rounded up, so that one finding among thousands still shows.
        return math.ceil(self.counts[kind] * self.scale)


@dataclass(frozen=True)
class Run:
    task: str
    role: str
    session: str
    status: str
    """Empty for a run that a task brought with it, whose end is not recorded."""
    seconds: float | None


def chain(item: Item) -> list[Link]:
    nodes = item.chain.nodes if item.plan else ()
    return [Link(node.id, _state(item, node.id), _tasks(node)) for node in nodes]


def _state(item: Item, node: str) -> str:
    if passed := item.record(node).passed:
        return passed
    if not (item.run and item.run.node == node):
        return "not_reached"
    return item.run.phase.value if item.status == "active" else item.status


def _tasks(node: Node) -> list[str]:
    stages = measuring(node) if isinstance(node, ExecNode) else []
    return [placed.task.id for stage in stages for placed in stage.tasks]


def loops(item: Item) -> dict[str, list[Bar]]:
    """By node, leaving out those that never found anything."""
    return {
        node: _bars(record.rounds)
        for node, record in item.nodes.items()
        if any(past.tags or past.attempt or past.autofix for past in record.rounds)
    }


def _bars(rounds: Sequence[Round]) -> list[Bar]:
    scale = _CHART_HEIGHT / max(1, *(len(past.tags) for past in rounds))
    bars, before = [], set[str]()
    for past in rounds:
        tags = set(past.tags)
        back = tags.intersection(past.came_back)
        counts = {
            "still_there": len((tags & before) - back),
            "came_back": len(back),
            "new": len(tags - before - back),
        }
        bars.append(Bar(past, counts, scale))
        before = tags
    return bars


def runs(item: Item, events: Sequence[Event]) -> list[Run]:
    def by_session(type: str) -> dict[str, Event]:
        return {event.payload["session_id"]: event for event in events if event.type == type}

    started, finished = by_session("task_started"), by_session("task_finished")
    found = {}
    for run in task_runs(events):
        start, end = started.get(run.session), finished.get(run.session)
        under_way = "running" if may_grow(item, run.session) else ""
        status = end.payload["status"] if end else under_way
        seconds = end.at - start.at if start and end else None
        found[run.session] = Run(run.task, run.role, run.session, status, seconds)
    return list(found.values())


def may_grow(item: Item, session: str) -> bool:
    """Setup, retries and runs on the base are named after the job or the call that they serve."""
    job = item.job
    if not isinstance(job, RunStep):
        return False
    return session.startswith((job.id, *(call.session for call in job.calls)))
