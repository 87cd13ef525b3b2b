"""One run of one command: what it is given, its log, and the outcome that it left."""

import asyncio
import posixpath
import shlex
from dataclasses import dataclass

from pydantic_core import to_json

from kraftbot.engine import instructions
from kraftbot.engine.effects import Call
from kraftbot.engine.excerpts import failure_finding
from kraftbot.engine.outcomes import Outcome
from kraftbot.engine.result_file import read_outcome
from kraftbot.errors import Unavailable
from kraftbot.sandbox.protocol import MIB, Command, Ending, Exit, Limits, UnsafePath, Workspace
from kraftbot.store.blobs import log_of, result_of, summary_of
from kraftbot.tasks.step import Step

_LOG_HEAD = 256 * 1024
_LOG_TAIL = 768 * 1024
_SUMMARY_LIMIT = MIB
# Linux starts no program with a longer argument.
_WORD_LIMIT = 120_000


@dataclass(frozen=True)
class Ran:
    exit: Exit
    log: str
    """Its beginning and its end."""
    stdout: bytes = b""


@dataclass(frozen=True)
class Briefing:
    env: dict[str, str]
    files: dict[str, bytes]
    instruction: str | None


def shell(script: str) -> tuple[str, ...]:
    return ("sh", "-ec", script)


def limits(step: Step, seconds: float | None) -> Limits:
    allowed = step.operator.task_limits
    return Limits(
        seconds=seconds or 60 * step.item.policy.time_cap_minutes,
        memory_bytes=allowed.memory_mb * MIB,
        processes=allowed.processes,
        disk_bytes=allowed.disk_mb * MIB,
        log_bytes=allowed.log_mb * MIB,
    )


async def brief(step: Step, call: Call, workspace: Workspace) -> Briefing:
    """The context that every task gets, and the instruction of one that does not measure."""
    item, folder = step.item, workspace.paths(call.session).inputs
    files = {"context.json": to_json(instructions.context(item, await step.changed_files()))}
    env = {**item.chain.env, **call.task.env, "KRAFT_CONTEXT_PATH": f"{folder}/context.json"}

    async def hand_over(name: str, blob: str) -> str | None:
        if (data := await step.blobs.get(blob)) is None:
            return None
        files[name] = data
        return f"{folder}/{name}"

    previous = instructions.PreviousFiles()
    if step.job.role == "repair" and (attempt := instructions.previous_attempt(item)):
        previous = instructions.PreviousFiles(
            result=await hand_over("previous-result.json", result_of(attempt.session)),
            summary=await hand_over("previous-summary.md", summary_of(attempt.session)),
        )
    if instruction := instructions.instruction(item, step.job.role, previous):
        files["instruction.md"] = instruction.encode()
        env["KRAFT_INSTRUCTION_PATH"] = f"{folder}/instruction.md"
    return Briefing(env, files, instruction)


async def run(
    step: Step, workspace: Workspace, session: str, command: Command, *, keep_stdout: bool = False
) -> Ran:
    head, tail, printed = bytearray(), bytearray(), bytearray()
    unwritten: list[OSError] = []

    def take(chunk: bytes, *, stdout: bool) -> None:
        try:
            write(chunk)
        except OSError as error:
            unwritten[:] = [error]
        if stdout and keep_stdout:
            printed.extend(chunk)
        room = _LOG_HEAD - len(head)
        head.extend(chunk[:room])
        tail.extend(chunk[room:])
        del tail[:-_LOG_TAIL]

    sizes = [len(word.encode()) for word in (*command.argv, *command.env.values())]
    if max(sizes) > _WORD_LIMIT or sum(sizes) > MIB:
        why = "its script, an argument or a variable is over 120 KB, or together they pass 1 MB"
        return Ran(Exit(Ending.NOT_STARTED, why=why), "")
    async with step.blobs.stream(log_of(session)) as write:
        exit = await workspace.run(session, command, take)
    if unwritten:
        # A disk too full for the log has probably failed the task as well.
        raise Unavailable(f"a task's log could not be written: {unwritten[0]}")
    if exit.result is not None:
        await step.blobs.put(result_of(session), exit.result)
    return Ran(exit, (head + tail).decode(errors="replace"), bytes(printed))


def outcome_of(ran: Ran, *, result_required: bool = False) -> Outcome:
    exit = ran.exit
    why = exit.why.rstrip(".")
    match exit.ending:
        case Ending.NOT_STARTED:
            return Outcome(status="config_error", why=f"could not start: {why}")
        case Ending.TIMED_OUT:
            return Outcome(status="capped_out", why=f"passed its time cap: {why}")
        case Ending.OVER_LIMIT:
            return Outcome(status="failed", why=f"was ended: {why}")
    if exit.result_fault:
        return Outcome(status="failed", why=f"left an unreadable result: {exit.result_fault}")
    outcome = read_outcome(exit.result, exit.code or 0, required=result_required)
    if exit.refused and outcome.status == "failed":
        hosts = ", ".join(exit.refused)
        hint = f"was refused {hosts} (not public; the operator can name it in KRAFT_NETWORK_ALLOW)"
        return outcome.but(why=" and ".join(filter(None, [outcome.why, hint])))
    return outcome


def describe(command: Command) -> str:
    argv = tuple(command.argv)
    return argv[-1].strip() if argv == shell(argv[-1]) else shlex.join(argv)


async def explained(outcome: Outcome, path: str, command: str, log: str) -> Outcome:
    """Give a failure that reported nothing the one finding that stands for it."""
    if outcome.status != "failed" or outcome.findings:
        return outcome
    said = f"{log}\n{outcome.concerns}"
    finding = await asyncio.to_thread(failure_finding, path, command, outcome.why, said)
    return outcome.but(findings=(finding,), partial=True)


def with_repository_paths(outcome: Outcome, tree: str) -> Outcome:
    """Tasks name files as they see them. One outside the tree is no file of the repository."""

    def relative(path: str | None) -> str | None:
        whole = posixpath.normpath(posixpath.join(tree, path or ""))
        return whole.removeprefix(f"{tree}/") if whole.startswith(f"{tree}/") else None

    findings = tuple(
        each if (file := relative(each.file)) == each.file else each.but(file=file)
        for each in outcome.findings
    )
    return outcome.but(findings=findings, summary_ref=relative(outcome.summary_ref) or "")


async def keep_summary(step: Step, workspace: Workspace, session: str, outcome: Outcome) -> Outcome:
    if not outcome.summary_ref:
        return outcome
    try:
        summary = await workspace.read(outcome.summary_ref, _SUMMARY_LIMIT)
    except UnsafePath as refusal:
        return outcome.but(remarks=(*outcome.remarks, f"Its summary was not kept: {refusal}"))
    if summary is not None:
        await step.blobs.put(summary_of(session), summary)
    return outcome
