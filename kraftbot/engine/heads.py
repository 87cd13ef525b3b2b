"""What becomes of an item when its pull request changes."""

from kraftbot.chain.stages import every_task
from kraftbot.engine import cycles, entries, ledger, pushes, steers
from kraftbot.engine.effects import Prepare, Release, Reread
from kraftbot.engine.inputs import Arrival, Misconfigured, Prepared, PullSeen
from kraftbot.engine.item import Item
from kraftbot.engine.pulls import Pull
from kraftbot.engine.records import End, Head
from kraftbot.engine.selection import exclusion
from kraftbot.engine.turn import Turn

_FORGE_LAG_SECONDS = 60


def new_item(seen: PullSeen, now: float) -> Item:
    head = _head_of(seen.pull)
    return Item(pull=seen.pull, head=head, created_at=now, updated_at=now, dormant=not seen.invited)


def _head_of(pull: Pull) -> Head:
    return Head(sha=pull.head_sha, arrived_at=pull.updated_at, trusted=pull.fork_owner is None)


def on_pull_seen(turn: Turn, seen: PullSeen) -> None:
    item = turn.item
    if seen.read_at >= item.read_at:
        before, item.pull, item.read_at = item.pull, seen.pull, seen.read_at
        if seen.pull.head_sha != item.head.sha:
            _follow_head(turn, seen)
        _follow_state(turn, before)
    if seen.invited:
        item.dormant = False
    if seen.arrival:
        _credit(turn, seen.arrival)


def _follow_head(turn: Turn, seen: PullSeen) -> None:
    item, sha, arrival = turn.item, seen.pull.head_sha, seen.arrival
    if not item.on_branch(sha):
        entries.cancel_job(turn, even_a_push=True)
        pushes.landed(turn, sha)
        return
    rewound = arrival and arrival.sha == sha and arrival.before == item.head.sha
    lag_ends = item.head.arrived_at + _FORGE_LAG_SECONDS
    if sha in item.head.replaces and turn.now < lag_ends and not rewound:
        turn.effects.append(Reread(at=lag_ends))
        return
    turn.emit("head_changed", before=item.head.sha, head_sha=sha)
    if not item.head.trusted:
        # An outsider's code may have rigged the workspace to pass whatever comes next.
        turn.effects.append(Release())
    restart(turn)
    item.head, item.dormant, item.broken_ci = _head_of(seen.pull), False, []


def _credit(turn: Turn, arrival: Arrival) -> None:
    """Learn who pushed the head, and when. Deliveries may come in any order."""
    item = turn.item
    is_head = arrival.sha == item.head.sha
    if arrival.at < item.last_push_at:
        return
    item.last_push_at = arrival.at
    if not is_head:
        # The head came after this push, if only by being pushed a second time.
        if arrival.at > item.head.arrived_at:
            item.head = item.head.but(arrived_at=item.pull.updated_at, first=False)
        return
    if item.head.replaces:
        item.head = item.head.but(arrived_at=arrival.at)
        return
    is_news, trusted = item.head.pusher is None, item.head.trusted or arrival.can_write
    item.head = item.head.but(
        arrived_at=arrival.at, trusted=trusted, first=arrival.opened, pusher=arrival.by.login
    )
    if trusted and item.stop and item.stop.kind == "admission":
        item.stop = None
    if is_news and not (arrival.by.is_bot or arrival.opened):
        _renew_loops(turn)


def _renew_loops(turn: Turn) -> None:
    item = turn.item
    # Word of a person's push can come after the loop has already run out on its head.
    if item.run and item.stop and item.stop.kind == "stuck" and turn.run.cycles == 0:
        entries.go_back_to(turn, turn.run.node)
    cycles.freshen(turn)
    for record in item.nodes.values():
        record.auto_rejections = 0


def _follow_state(turn: Turn, before: Pull) -> None:
    item, pull = turn.item, turn.item.pull
    if item.end and item.end.how == "abandoned":
        # A maintainer said so, and an author must not undo that by closing and reopening.
        return
    if pull.state != "open":
        if before.state == "open" or not item.end:
            _close(turn)
    elif before.state != "open":
        turn.emit("reopened")
        item.end, item.paused, item.dormant = None, False, False
        restart(turn)
        cycles.freshen(turn)
    elif pull.base_branch != before.base_branch:
        turn.emit("base_changed", base=pull.base_branch)
        restart(turn)
    elif item.plan:
        was_excluded = bool(item.end and item.end.how == "excluded")
        if was_excluded != bool(exclusion(item.chain, pull)):
            restart(turn)


def _close(turn: Turn) -> None:
    item = turn.item
    merged = item.pull.state == "merged"
    if merged and (item.status == "completed" or item.only_merge_remains()):
        if item.run:
            turn.record.passed = "passed"
        conclude(turn, item.end or End(how="completed"))
    else:
        conclude(turn, End(how="closed", reason=f"the pull request was {item.pull.state}"))


def conclude(turn: Turn, end: End) -> None:
    """End the item for good, and free its disk."""
    item = turn.item
    entries.cancel_job(turn, even_a_push=True)
    entries.leave(turn)
    pushes.set_aside(turn)
    steers.set_all_aside(turn)
    if end != item.end:
        item.end, item.paused = end, False
        turn.emit(f"item_{item.status}", reason=end.reason)
    turn.effects.append(Release())


def restart(turn: Turn) -> None:
    """Read the rules anew and run the chain from its first node."""
    item = turn.item
    entries.cancel_job(turn, even_a_push=True)
    entries.leave(turn)
    pushes.set_aside(turn)
    item.plan = None
    if item.end and item.end.how in ("completed", "excluded"):
        item.end = None
    for record in item.nodes.values():
        record.passed, record.approved_head, record.tasks, record.remarks = None, None, {}, []


def on_prepared(turn: Turn, prepared: Prepared) -> None:
    item = turn.item
    if not turn.claim(prepared.job):
        return
    item.plan, item.stop = prepared.plan, None
    for commit in [commit for commit in item.pushed if commit.sha in prepared.removed]:
        item.pushed.remove(commit)
        item.reverted_paths = sorted({*item.reverted_paths, *commit.paths})
    # No task is left that could ever close what a task of an earlier chain found.
    tasks = {placed.path for node in item.chain.nodes for placed in every_task(node)}
    orphans = {tracked.finding.task for tracked in item.findings.values()} - tasks
    ledger.close(item, item.head.sha, orphans, ())
    turn.emit("chain_loaded", chain=item.chain.id, head_sha=item.head.sha)


def on_misconfigured(turn: Turn, misconfigured: Misconfigured) -> None:
    item = turn.item
    if not turn.claim(misconfigured.job):
        return
    reason = f"config_error: {misconfigured.problem}"
    last = next((note.stop for note in reversed(item.notes) if note.stop), None)
    is_repeat = last is not None and last.reason == reason
    if item.news:
        read_rules(turn)
    elif not (item.stop and item.stop.reason == reason):
        turn.stop("config", reason, announce=not (is_repeat or item.dormant))


def on_rules_changed(turn: Turn) -> None:
    """The default branch may now have the mend. The stop stands until that is known."""
    item = turn.item
    if isinstance(item.job, Prepare):
        item.news = True
    elif item.stop and item.stop.kind == "config":
        read_rules(turn)


def read_rules(turn: Turn) -> None:
    turn.item.news = False
    turn.start(Prepare(id=turn.new_id()))
