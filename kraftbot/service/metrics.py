"""Prometheus metrics. Anyone may read them, so no label holds a name that a repository chose."""

import time
from collections.abc import Mapping
from functools import cached_property
from typing import Protocol, get_args, runtime_checkable

from kraftbot.engine.item import Item, ItemStatus
from kraftbot.engine.turn import Event
from kraftbot.forges.protocol import Forge
from kraftbot.store import items, queue, tallies
from kraftbot.store.database import Database

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SECONDS = (0.05, 0.25, 1, 2.5, 5, 15, 30, 60, 120, 300, 600, 1800, 3600)
_BEGINS = {
    "item_created": "prepare",
    "head_changed": "prepare",
    "chain_loaded": "chain",
    "node_started": "node",
    "fix_cycle_started": "fix_cycle",
}
_ENDS = {
    "chain_loaded": "prepare",
    "item_completed": "chain",
    "node_completed": "node",
    "fix_cycle_finished": "fix_cycle",
}
_MOST_ITEMS_TIMED = 10_000


@runtime_checkable
class _HasQuota(Protocol):
    @property
    def quota(self) -> Mapping[int, int]: ...


class _Instruments:
    def __init__(self) -> None:
        from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, help: str, *labels: str) -> Counter:
            return Counter(f"kraftbot_{name}", help, labels, registry=registry)

        def gauge(name: str, help: str, *labels: str) -> Gauge:
            return Gauge(f"kraftbot_{name}", help, labels, registry=registry)

        self.stages = Histogram(
            "kraftbot_stage_seconds",
            "How long each stage took.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.tasks = counter("tasks", "Tasks that ended.", "role", "status")
        self.loops = counter("loop_outcomes", "How nodes ended, or why they stopped.", "outcome")
        self.usd = counter("spend_usd", "What tasks cost.")
        self.tokens = counter("tokens", "The tokens that tasks used.", "kind")
        self.reruns = counter("ci_reruns", "CI reruns asked for.", "by")
        self.queue = gauge("queue_depth", "Work that is due, running or held up.", "lane")
        self.items = gauge("items", "Pull requests.", "status")
        self.usd_today = gauge("spend_today_usd", "What counts against the daily budget.")
        self.quota = gauge(
            "forge_quota_remaining", "Requests left this hour.", "forge", "installation"
        )


class Metrics:
    def __init__(self, db: Database, forges: Mapping[str, Forge]) -> None:
        self._db, self._forges = db, forges
        self._begun: dict[str, dict[str, float]] = {}
        """For each item at work, when its stages and its tasks' sessions began."""

    @cached_property
    def _kept(self) -> _Instruments:
        # Made on first use, which keeps the library out of start-up.
        return _Instruments()

    def observe(self, applied: items.Applied) -> None:
        if (item := applied.item) is None:
            return
        begun = self._begun.pop(item.key, {})
        for event in applied.events:
            self._time(event, begun)
            self._count(event, item)
        # Time spent waiting for a person is no stage's latency.
        if item.job or item.wait:
            self._begun[item.key] = begun
        if len(self._begun) > _MOST_ITEMS_TIMED:
            del self._begun[next(iter(self._begun))]

    async def render(self) -> bytes:
        from prometheus_client import generate_latest

        now, kept = time.time(), self._kept
        depth = await self._db.read(queue.depth, now)
        counts = await self._db.read(items.counts)
        kept.usd_today.set(await self._db.read(tallies.spent_today, now))
        kept.queue.clear()
        for lane, waiting in ({queue.INBOX: 0, queue.WORK: 0} | depth).items():
            kept.queue.labels(lane).set(waiting)
        for status in get_args(ItemStatus):
            kept.items.labels(status).set(counts.get(status, 0))
        for name, forge in self._forges.items():
            for installation, left in (forge.quota if isinstance(forge, _HasQuota) else {}).items():
                kept.quota.labels(name, installation).set(left)
        return generate_latest(kept.registry)

    def _time(self, event: Event, begun: dict[str, float]) -> None:
        def end(span: str, stage: str) -> None:
            if span in begun:
                self._kept.stages.labels(stage).observe(max(0, event.at - begun.pop(span)))

        if event.type == "task_started":
            begun[event.payload["session_id"]] = event.at
        elif event.type == "task_finished":
            end(event.payload["session_id"], event.payload["role"])
        if stage := _ENDS.get(event.type):
            end(stage, stage)
        if stage := _BEGINS.get(event.type):
            begun[stage] = event.at

    def _count(self, event: Event, item: Item) -> None:
        kept, facts = self._kept, event.payload
        match event.type:
            case "task_finished":
                kept.tasks.labels(facts["role"], facts["status"]).inc()
                kept.usd.inc(facts.get("cost_usd") or 0)
                for kind, count in facts.get("usage", {}).items():
                    kept.tokens.labels(kind.removesuffix("_tokens")).inc(count)
            case "node_completed":
                kept.loops.labels(_how_it_passed(event, item)).inc()
            case "item_stopped":
                kept.loops.labels(facts["kind"]).inc()
            case "ci_rerun":
                kept.reruns.labels("maintainer" if facts["by"] else "bot").inc()


def _how_it_passed(completed: Event, item: Item) -> str:
    if completed.payload["downgraded"]:
        return "downgraded"
    before_last = item.record(completed.payload["node_id"]).rounds[-2:-1]
    return "repaired" if any(past.attempt or past.autofix for past in before_last) else "clean"
