"""Forge tasks. None of them blocks: a task with no answer yet says so, and is asked again."""

import re
import time

from kraftbot.chain.tasks import ForgeTask
from kraftbot.engine.effects import Call
from kraftbot.engine.findings import new_finding
from kraftbot.engine.inputs import PullSeen
from kraftbot.engine.outcomes import Outcome
from kraftbot.engine.pulls import Person
from kraftbot.errors import NotYet, Refused
from kraftbot.tasks import ci_wait
from kraftbot.tasks.ci_wait import waiting
from kraftbot.tasks.step import Step

# In the first sentence of a short review: a real one may well be about errors and limits.
_REVIEWER_ERRORED = re.compile(
    r"\A(?=.{0,600}\Z)[^.\n]{0,100}"
    r"(encountered an error|(unable|n[o']t able) to review|review (has )?failed"
    r"|(quota|usage|rate) limit (was )?(exceeded|reached))",
    re.IGNORECASE | re.DOTALL,
)
_MERGE_RETRY_SECONDS = 60
_MESSAGE_LIMIT = 4_000


async def run(step: Step, call: Call, task: ForgeTask) -> Outcome:
    if not step.forge.traits.hosted and task.target != "mr.sync":
        return Outcome(status="done", remarks=(f"{task.target} needs a forge, so it did not run.",))
    match task.target:
        case "mr.sync":
            # The rules push whatever is unpushed before they start this task.
            return Outcome(status="done")
        case "mr.ci":
            return await ci_wait.look(step, call)
        case "mr.automated_review":
            return await _automated_review(step, task.reviewer or "")
        case "mr.external_approval":
            return await _external_approval(step, task.approvals)
        case "mr.merge":
            return await _merge(step, task.method)


async def _automated_review(step: Step, reviewer: str) -> Outcome:
    number, head = step.item.pull.number, step.item.head.sha

    def is_reviewer(person: Person) -> bool:
        login = person.login.lower()
        return reviewer.lower() in (login, login.removesuffix("[bot]"))

    reviews = await step.api.reviews(number)
    latest = next(
        (r for r in reversed(reviews) if is_reviewer(r.author) and r.commit == head), None
    )
    if latest is None:
        return waiting(f"waiting for a review by {reviewer}")
    if _REVIEWER_ERRORED.search(latest.body) and not await step.api.review_comments(
        number, latest.id
    ):
        why = f"{reviewer} errored: {' '.join(latest.body.split())[:200]}"
        return Outcome(status="failed", why=why, infrastructure=True, partial=True)
    findings = (
        new_finding("important", thread.body[:_MESSAGE_LIMIT], reviewer, thread.path, thread.line)
        for thread in await step.api.open_threads(number)
        if is_reviewer(thread.author)
    )
    return Outcome(status="done", findings=tuple(each.but(has_thread=True) for each in findings))


async def _external_approval(step: Step, needed: int) -> Outcome:
    pull = step.item.pull
    reviews = await step.api.reviews(pull.number)
    latest = {r.author.login: r for r in reviews if r.state != "commented" and not r.author.is_bot}
    latest.pop(pull.author.login, None)
    counted = [review for login, review in latest.items() if await step.api.can_write(login)]
    if objecting := [r.author.login for r in counted if r.state == "changes_requested"]:
        return waiting(f"waiting for {', '.join(objecting)}, who asked for changes")
    approvals = sum(r.state == "approved" and r.commit == step.item.head.sha for r in counted)
    if approvals < needed:
        return waiting(f"waiting for {needed - approvals} approving review(s) of this head")
    return Outcome(status="done")


async def _merge(step: Step, method: str) -> Outcome:
    item = step.item
    # Our own check may be a required one, so it has to read as passed first.
    await step.publish()
    try:
        await step.api.merge(item.pull.number, item.head.sha, method)
    except Refused as refusal:
        asked_at = time.time()
        step.news.append(PullSeen(await step.api.pull(item.pull.number), asked_at))
        if isinstance(refusal, NotYet):
            return waiting(f"waiting to merge: {refusal}", asked_at + _MERGE_RETRY_SECONDS)
        return Outcome(status="failed", why=f"could not merge: {refusal}")
    return Outcome(status="done")
