"""An item's events, as people read them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kraftbot.engine.turn import Event

_SENTENCES = {
    "item_created": "opened at {head_sha:.7}",
    "head_changed": "someone pushed {head_sha:.7}",
    "base_changed": "the base is now {base}",
    "chain_loaded": "chain {chain} on {head_sha:.7}",
    "node_started": "{node_id} started",
    "node_completed": "{node_id} completed",
    "node_skipped": "{node_id} skipped by {by}",
    "task_started": "{task} started ({role})",
    "task_finished": "{task} ended {status}",
    "side_run": "{task} started ({purpose})",
    "recovery_started": "recovering {of}",
    "escalation_started": "escalating: {reason}",
    "fix_cycle_started": "fix cycle {cycle} of {max_attempts}",
    "fix_cycle_refunded": "fix cycle {cycle} given back: {outcome}",
    "judge_verdict": "the judge says {verdict}: {reasoning}",
    "gate_reviewed": "the gate's review says {verdict}: {reasoning}",
    "gate_approved": "{node_id} approved by {by}",
    "gate_rejected": "{node_id} rejected by {by}",
    "committed": "committed {sha:.7} {subject}",
    "pushed": "the branch is now at {head_sha:.7}",
    "push_refused": "the push failed: {why}",
    "command": "{by} said {verb}",
    "command_refused": "{by}'s {verb} was refused: {why}",
    "steer_received": "steer from {by}: {text}",
    "steer_delivered": "a repair took {by}'s steer",
    "finding_dismissed": "{by} dismissed {tag}",
    "ci_rerun": "rerunning {workflow}: {evidence}",
    "item_stopped": "stopped: {reason}",
}


def sentence(event: Event) -> str:
    payload = event.payload
    if event.type == "findings_measured":
        return f"measured {payload['head_sha']:.7}: {len(payload['findings']):,} finding(s)"
    if event.type == "fix_cycle_finished":
        did = "committed a change" if payload["committed"] else "changed nothing"
        return f"fix cycle {payload['cycle']} {did}"
    if event.type in _SENTENCES:
        return _SENTENCES[event.type].format(**payload).removesuffix(": ")
    facts = (f"{key}={value}" for key, value in payload.items() if value and key != "node_id")
    return " ".join([event.type.replace("_", " "), *facts])


@dataclass(frozen=True)
class TaskRun:
    """Something that may have left a log."""

    task: str
    role: str
    session: str


def task_runs(events: Iterable[Event]) -> Iterator[TaskRun]:
    """In order, with the runs that a task brings with it: setup, retries and the base's."""
    for event in events:
        payload = event.payload
        if event.type == "task_started":
            yield TaskRun(payload["task"], payload["role"], payload["session_id"])
        elif event.type == "side_run":
            yield TaskRun(payload["task"], payload["purpose"], payload["session_id"])
