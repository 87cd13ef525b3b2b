"""Where an item stands in a few words, and the one thing that a person should do next."""

from kraftbot.conversation import markdown as md
from kraftbot.engine.item import Item
from kraftbot.engine.records import Stop, StopKind

NO_KEY = (
    "This repository has no `.kraft/chain.yaml`, and the server has no model key, so kraftbot only "
    "reruns CI that the infrastructure broke. With a key (`ANTHROPIC_API_KEY`, `OPENAI_API_KEY` or "
    "`GEMINI_API_KEY`), it would also review each pull request and suggest repairs. "
    "`kraftbot init` writes a chain that needs no key."
)

_TITLES: dict[StopKind, str] = {
    "admission": "Waiting for a maintainer to start it",
    "config": "The .kraft/ files have an error",
    "task_config": "A task cannot run as configured",
    "question": "Waiting for an answer",
    "gate": "Waiting for approval",
    "stuck": "Stuck",
    "budget": "A budget is spent",
    "apply": "A repair is ready to apply",
    "other": "Stopped",
}
_NEXT: dict[StopKind, str] = {
    "admission": "A maintainer who has read the changes can run the checks with `/kraft start`.",
    "config": "Mend it on the default branch. This pull request then starts by itself.",
    "task_config": "Mend the default branch's chain, or the server, then `/kraft retry`.",
    "question": "Answer with `/kraft steer <answer>`, or quote the question in a reply.",
    "gate": "Approve with `/kraft approve` or an approving review, or `/kraft reject <why>`.",
    "stuck": "Push a fix, or tell the repair what to do: in a finding's thread, or with "
    "`/kraft steer <text>`.",
    "budget": (
        "Push a fix, or raise the budget with `/kraft set-policy budget_usd=…` (or "
        "`token_budget=…`) and then `/kraft retry`."
    ),
    "apply": "Apply the repair to the branch. The checks then run again.",
    "other": "Deal with the cause, then `/kraft retry`. `/kraft skip` passes this node instead.",
}


def title_of(stop: Stop, node: str | None) -> str:
    title = _TITLES[stop.kind]
    if stop.kind == "gate":
        return f"{title} at {node}"
    return f"{title} in {node}" if node and stop.kind in ("stuck", "other") else title


def title(item: Item) -> str:
    """Steady while tasks come and go, so that progress alone costs no write."""
    if item.end:
        return _ending(item)
    if item.paused:
        return "Paused"
    if item.stop:
        return title_of(item.stop, item.run.node if item.run else None)
    if item.only_merge_remains():
        return "Passed"
    if item.held_as_draft and not item.job:
        return "Waiting until the draft is ready"
    return "Running"


def _ending(item: Item) -> str:
    if item.end and item.end.how != "completed":
        return "Skipped" if item.end.how == "excluded" else "Abandoned"
    if item.plan and not item.chain.nodes:
        return "Watching CI only"
    passes = {record.passed for record in item.nodes.values()}
    if "skipped" in passes:
        return "Passed, with a node skipped"
    return "Passed, with findings left open" if "downgraded" in passes else "Passed"


def next_step_of(stop: Stop, *, can_push: bool) -> str:
    if stop.suggestion and stop.kind not in ("question", "apply"):
        return f"{md.line(stop.suggestion.headline())}\nrun: `/kraft {stop.suggestion.action}`"
    if stop.kind == "apply" and can_push:
        return "Have it pushed with `/kraft push`, or apply it yourself."
    return _NEXT["question" if stop.question else stop.kind]


def next_step(item: Item) -> str | None:
    if item.end:
        return "`/kraft start` takes it up again." if item.end.how == "abandoned" else None
    if item.paused:
        return "`/kraft resume` lets it go on."
    if item.stop:
        note = next((note for note in item.notes if note.id == item.stop.note), None)
        return next_step_of(item.stop, can_push=bool(note and note.offer and note.offer.pushable))
    return None
