"""Spending attempts, and giving them back."""

from kraftbot.chain.nodes import ExecNode
from kraftbot.engine.item import Loop, Phase
from kraftbot.engine.limits import max_attempts
from kraftbot.engine.outcomes import Outcome
from kraftbot.engine.records import Attempt
from kraftbot.engine.turn import Turn, keep_last


def begin(turn: Turn, node: ExecNode) -> None:
    run, loop, latest = turn.run, turn.record.loop, turn.record.rounds[-1]
    loop.attempts += 1
    loop.seconds = loop.seconds or 0
    keep_last(loop.repaired, latest.tags, most=3)
    run.phase, run.cycle = Phase.REPAIR, loop.attempts
    run.cycles += 1
    pending = turn.item.pending_steers
    if any(not steer.question and steer.id not in run.carried_steers for steer in pending):
        # A repair that was broken off starts over, so that all its tasks hear the new steer.
        run.aside = {}
    run.carried_steers = [steer.id for steer in pending]
    turn.emit(
        "fix_cycle_started",
        cycle=run.cycle,
        max_attempts=max_attempts(turn.item, node),
        failed_tasks=list(latest.failed_tasks),
    )


def spend(turn: Turn, path: str, outcome: Outcome) -> None:
    """The repair tried something. `path` is the task that speaks for it."""
    run, rounds = turn.run, turn.record.rounds
    attempt = Attempt(
        session=run.sessions.get(path, ""),
        status=outcome.status,
        concerns=outcome.concerns,
        commits=tuple(run.aside_commits),
        steered=bool(run.carried_steers),
    )
    rounds[-1] = rounds[-1].but(attempt=attempt)
    turn.emit("fix_cycle_finished", cycle=run.cycle, committed=bool(run.aside_commits))
    run.phase, run.aside_commits = Phase.DECIDE, []


def refund(turn: Turn, outcome: str) -> None:
    """Give back the attempt under way, if there is one. Its finished tasks do not run again."""
    run = turn.item.run
    if not run or run.phase != Phase.REPAIR:
        return
    loop = turn.record.loop
    loop.attempts = max(0, loop.attempts - 1)
    del loop.repaired[-1:]
    run.cycles -= 1
    run.phase = Phase.DECIDE
    turn.emit("fix_cycle_refunded", cycle=run.cycle, outcome=outcome)


def abort(turn: Turn) -> None:
    """End the repair under way, if there is one, with its work lost and its attempt spent."""
    run = turn.item.run
    if run and run.phase == Phase.REPAIR:
        del turn.record.loop.repaired[-1:]
        turn.emit("fix_cycle_finished", cycle=run.cycle, committed=False)


def freshen(turn: Turn) -> None:
    """A person acted, so every loop may try again. What was spent stays spent."""
    turn.item.rate_limit_waits = 0
    for record in turn.item.nodes.values():
        record.loop = Loop()
        record.escalations = 0


def run_the_clock(turn: Turn) -> None:
    """Count the time since the last transition, unless a person was being waited for."""
    item = turn.item
    working = item.status == "active" or (item.wait and item.wait.on != "approval")
    if item.run and working and not item.paused and turn.record.loop.seconds is not None:
        turn.record.loop.seconds += max(0, turn.now - item.updated_at)


def excuse(turn: Turn, seconds: float) -> None:
    """Our own queue or outage must not run a pull request's wall clock out."""
    loop = turn.record.loop
    if loop.seconds:
        loop.seconds = max(0, loop.seconds - seconds)
