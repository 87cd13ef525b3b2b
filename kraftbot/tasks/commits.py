"""Turning what a task changed into one commit by the bot."""

import re
from collections.abc import Callable, Sequence

from kraftbot.chain.globs import matcher
from kraftbot.chain.loading import FOLDER
from kraftbot.engine.findings import Finding
from kraftbot.engine.outcomes import Outcome
from kraftbot.engine.records import Commit
from kraftbot.git.mirror import Author, printable
from kraftbot.redaction import redact
from kraftbot.sandbox.protocol import Workspace
from kraftbot.store.blobs import pack_of
from kraftbot.tasks.step import Step

_SUBJECT_LIMIT = 72
_BODY_LIMIT = 2_000
_FINDINGS_LISTED = 20
_SKIPS_CI = re.compile(r"\[((?:skip|no)[ -]\w+|\w+[ -]skip)\]", re.IGNORECASE)
_TRAILER = re.compile(r"^[A-Za-z]+(?:-\w+)+ *:.*\n?", re.IGNORECASE | re.MULTILINE)
_LIVE = re.compile(r"(?<!\w)(@)(?=\w)|(#|GH-|/issues/|/pull/)(?=\d)", re.IGNORECASE)


async def take(
    step: Step, workspace: Workspace, outcome: Outcome
) -> tuple[Commit | None, list[str]]:
    """The commit, if anything changed, and the protected paths whose changes were dropped."""
    folders = (FOLDER, *step.forge.traits.workflow_folders)
    is_protected = matcher(
        (*step.item.policy.protected_paths, *(f"/{f.strip('/')}" for f in folders))
    )
    is_stray = await _stray_paths(step, outcome)
    changes = await workspace.take_changes(lambda path: is_protected(path) or is_stray(path))
    protected = [path for path in changes.dropped if is_protected(path) and not is_stray(path)]
    if not changes.paths:
        return None, protected
    message = _message(step, outcome.commit_message or changes.message)
    return await make(step, changes.tree, message, changes.paths), protected


async def _stray_paths(step: Step, outcome: Outcome) -> Callable[[str], bool]:
    is_fixer = step.job.role == "fixer"
    if not (is_fixer or outcome.summary_ref):
        return lambda path: False
    concerned = {*await step.changed_files(), *(finding.file for finding in _aims(step))}
    # A formatter would otherwise tidy the whole base branch in a contributor's name.
    return lambda path: path not in concerned and (is_fixer or path == outcome.summary_ref)


async def make(
    step: Step, tree: str, message: str, paths: Sequence[str], merged: str | None = None
) -> Commit:
    item, identity = step.item, await step.forge.identity()
    style = item.policy.commits
    subject, _, body = message.partition("\n")
    subject = f"{style.prefix.strip()} {subject}".strip()
    paragraphs = [subject, body.strip()]
    if item.pull.author.login == "dependabot[bot]":
        # Without this, Dependabot stops rebasing a branch that someone else has pushed to.
        paragraphs.append("[dependabot skip]")
    if style.sign_off:
        paragraphs.append(f"Signed-off-by: {identity.login} <{identity.email}>")
    parents = [step.job.commit, *([merged] if merged else [])]
    text = "\n\n".join(filter(None, paragraphs)) + "\n"
    sha = await step.mirror.commit(tree, parents, text, Author(identity.login, identity.email))
    await step.blobs.put(pack_of(sha), await step.mirror.pack(sha, parents))
    return Commit(sha=sha, subject=subject, paths=printable(paths), merge_base=merged)


def _aims(step: Step) -> list[Finding]:
    """The findings that the step set out to fix."""
    item, run = step.item, step.item.run
    if run and step.job.role == "fixer":
        return list(run.outcomes[step.job.calls[0].path].findings)
    if run and step.job.role in ("repair", "escalation"):
        tags = item.record(run.node).rounds[-1].tags
        return [item.findings[tag].finding for tag in tags if tag in item.findings]
    return []


def _message(step: Step, own_words: str) -> str:
    aims = _aims(step)
    subject, _, body = own_words.strip().partition("\n")
    lines = [f"- {_gist(finding)}" for finding in aims[:_FINDINGS_LISTED]]
    if len(aims) > _FINDINGS_LISTED:
        lines.append(f"- and {len(aims) - _FINDINGS_LISTED} more")
    paragraphs = [
        _shortened(subject or _subject(step, aims), _SUBJECT_LIMIT),
        _TRAILER.sub("", body).strip()[:_BODY_LIMIT],
        "\n".join(["Addresses:", *lines]) if lines else "",
    ]
    return _inert("\n\n".join(filter(None, paragraphs)))


def _subject(step: Step, aims: Sequence[Finding]) -> str:
    path, run = step.job.calls[0].path, step.item.run
    if len(aims) == 1 and aims[0].failure:
        test, failed, _ = aims[0].message.partition(" failed")
        return f"Fix {test}" if failed and "`" not in test else f"Fix {aims[0].source_plugin}"
    if len(aims) == 1:
        return f"Fix {_gist(aims[0])}"
    if aims:
        sources = sorted({finding.task.rpartition(".")[2] for finding in aims})
        return f"Fix {len(aims)} findings of {', '.join(sources)}"
    if run and step.job.role == "repair" and run.carried_steers:
        steer = next(steer for steer in step.item.steers if steer.id == run.carried_steers[-1])
        return f"Follow {steer.author}'s steer: {steer.text}"
    return f"Apply the changes of {path}"


def _gist(finding: Finding) -> str:
    return _shortened(f"{finding.file or finding.source_plugin}: {finding.message}", 160)


def _shortened(text: str, limit: int) -> str:
    line = " ".join(redact(text).split())
    return line if len(line) <= limit else f"{line[: limit - 1].rstrip()}…"


def _inert(text: str) -> str:
    """A task's words may not skip CI, notify people or close issues."""
    text = _SKIPS_CI.sub(r"(\1)", redact(text).replace("\0", ""))
    return _LIVE.sub(lambda live: f"{live[0]}\u200b", text)
