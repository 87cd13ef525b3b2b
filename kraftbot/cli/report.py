"""An item as the terminal shows it, and as JSON."""

import shlex
import textwrap
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from kraftbot.cli.common import say
from kraftbot.engine.findings import Finding
from kraftbot.engine.history import sentence
from kraftbot.engine.item import Item
from kraftbot.engine.turn import Event

_FINDINGS_SHOWN = 50
_COLOURS = {
    "completed": "green",
    "needs_human": "yellow",
    "abandoned": "red",
    "critical": "red",
    "important": "yellow",
}
_VERBS = {
    "admission": "start {id}",
    "question": "steer {id} 'the answer'",
    "gate": "approve {id}",
    "apply": "push {id}",
}


def as_json(item: Item, events: Sequence[Event]) -> dict[str, Any]:
    suggestion = item.stop.suggestion if item.stop else None
    return {
        "id": item.name,
        "status": item.status,
        "reason": item.reason,
        "suggested_action": suggestion.model_dump() if suggestion else None,
        "question": item.question,
        "notes": [said.model_dump() for record in item.nodes.values() for said in record.remarks],
        "head_sha": item.head.sha,
        "unpushed": [commit.sha for commit in item.unpushed],
        "usage": item.total_spent.model_dump(),
        "findings": [finding.model_dump() for finding in item.open_findings],
        "events": [event.flat() for event in events],
    }


def timestamp(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC).astimezone():%Y-%m-%d %H:%M:%S}"


def event_line(event: Event) -> str:
    return f"{timestamp(event.at)}  {textwrap.shorten(sentence(event), 300, placeholder='…')}"


def show(item: Item) -> None:
    say(f"{item.name}  {item.pull.title}", bold=True)
    say(f"status: {item.status}", fg=_COLOURS.get(item.status))
    if item.reason:
        say(f"reason: {item.reason}")
    if item.plan:
        say()
        for node in item.chain.nodes:
            _show_node(item, node.id)
    _show_findings(item.open_findings)
    spent = item.total_spent
    if spent.tokens or spent.cost_usd:
        cost = "" if spent.cost_usd is None else f", ${spent.cost_usd:.2f}"
        say(f"\nspent: {spent.tokens:,} tokens{cost}")
    _show_next_step(item)


def _show_node(item: Item, node: str) -> None:
    record, run = item.record(node), item.run
    current = run and run.node == node and ("stopped" if item.stop else run.phase.value)
    say(f"{node}: {record.passed or current or 'not reached'}")
    for number, past in enumerate(record.rounds if len(record.rounds) > 1 else (), 1):
        counts = f"{len(past.tags)} found, {len(past.fixed)} fixed, {len(past.came_back)} came back"
        judge = f"; judge: {past.verdict}. {past.reasoning}" if past.verdict else ""
        say(f"  round {number}: {counts}{judge}")
    for path, task in record.tasks.items():
        counts_of = {
            "already on the base": task.inherited,
            "flaky": task.flaky,
            "dropped": task.dropped,
        }
        if facts := [f"{count:,} {label}" for label, count in counts_of.items() if count]:
            say(f"  {path}: {', '.join(facts)}")
        for kind, finding in task.examples:
            label = "flaky" if kind == "flaky" else "already on the base"
            say(
                f"    {label}: {textwrap.shorten(f'{finding.place} {finding.message}', 120)}",
                dim=True,
            )
    for remark in record.remarks:
        say(f"  {remark.kind} ({remark.source}): {remark.text}")


def _show_findings(findings: Sequence[Finding]) -> None:
    for finding in findings[:_FINDINGS_SHOWN]:
        where = finding.place or finding.source_plugin
        say(f"\n{finding.severity}  {where}  [{finding.tag}]", fg=_COLOURS.get(finding.severity))
        say(textwrap.indent(finding.message, "  "))
        if finding.detail:
            say(textwrap.indent(finding.detail, "    "), dim=True)
    if len(findings) > _FINDINGS_SHOWN:
        say(f"\n… and {len(findings) - _FINDINGS_SHOWN:,} more; --json has them all.")


def _show_next_step(item: Item) -> None:
    # A # inside a word starts no comment, so the usual id needs no quotes.
    id = "#".join(map(shlex.quote, item.name.split("#")))
    if item.unpushed and not item.job:
        say(f"\n{len(item.unpushed)} commit(s) not pushed. See them: kraftbot view patch {id}")
    if not item.stop or item.stop.kind == "config":
        return
    say()
    if suggestion := item.stop.suggestion:
        say(suggestion.headline())
        confirmed = " --yes" if suggestion.action == "abandon" else ""
        say(f"run: kraftbot item {suggestion.action}{confirmed} {id}")
    else:
        verb = _VERBS.get("question" if item.question else item.stop.kind, "retry {id}")
        say(f"to go on: kraftbot item {verb.format(id=id)}")
