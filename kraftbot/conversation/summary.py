"""The one comment that is edited in place, and the check that follows the item."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from kraftbot.chain.nodes import GateNode, Node
from kraftbot.conversation import advice, findings
from kraftbot.conversation import markdown as md
from kraftbot.engine.item import Item
from kraftbot.engine.records import Commit, Remark, Round, TaskReport, Tracked
from kraftbot.forges.protocol import Button, Check

SUPERSEDED = Check("cancelled", "Superseded", "The branch has moved on to another commit.")
_ROUNDS_SHOWN = 15
_ROUNDS_HEADER = """\
| Node | Round | Found | Fixed | Came back | Judge | Repair |
|---|--:|--:|--:|--:|---|---|"""
_VERDICTS = {
    "continue": "Go on.",
    "stop_needs_human": "Needs a person.",
    "stop_downgrade": "Let it pass.",
}
_APPROVE = Button("approve", "Approve", "Pass the gate for this head")
_START = Button("start", "Start", "Run the checks on this head")
_RETRY = Button("retry", "Retry", "Run the stopped node again")
_SKIP = Button("skip", "Skip", "Pass the stopped node")
_PUSH = Button("push", "Push the repair", "Push the commits that kraftbot holds")
_RESUME = Button("resume", "Resume", "Go on from where it was paused")
_REMARK_LABELS = {
    "concerns": "Concerns from",
    "downgrade": "Downgraded by the judge of",
    "question": "A question from",
    "notice": "About",
}


def check(item: Item, url: str | None, *, shares_head: bool = False) -> Check | None:
    if item.dormant:
        return None
    title, said = advice.title(item), advice.next_step(item)
    if item.end and item.end.how == "excluded":
        if shares_head:
            # Branch protection goes by commit, so "skipped" would pass the other one too.
            return Check("cancelled", title, "Another open pull request has this head.", url)
        return Check("skipped", title, f"Left out, because {item.end.reason}.", url)
    if item.status == "abandoned":
        return Check("cancelled", title, md.line(item.reason or ""), url, (_START,))
    if item.end or item.only_merge_remains():
        watching = item.plan and not item.chain.nodes
        return Check("success", title, advice.NO_KEY if watching else "Every node has passed.", url)
    if said:
        summary = f"{md.text(item.reason or '')}\n\n{said}"
        return Check("action_required", title, summary, url, _buttons(item))
    summary = "Findings appear on the pull request."
    return Check("running" if title == "Running" else "queued", title, summary, url)


def _buttons(item: Item) -> tuple[Button, ...]:
    if item.paused or not item.stop:
        return (_RESUME,)
    push = (_PUSH,) if item.unpushed and not item.push_obstacle else ()
    match item.stop.kind:
        case "admission":
            return (_START,)
        case "gate":
            return (_APPROVE,)
        case "config":
            return (_RETRY,)
    return (*push, _RETRY, _SKIP)


def is_worth_posting(item: Item) -> bool:
    """Until there is something to say, the check says enough."""
    if item.reruns:
        return True
    if not item.nodes or (item.end and item.end.how == "excluded"):
        return False
    return bool(item.findings or item.pushed or item.end or item.stop)


def render(item: Item, threaded: Collection[str], limit: int) -> str:
    """`threaded` holds the tags of the findings that have a thread."""
    top = "\n\n".join(filter(None, [*_standing(item), _chain(item), *_rounds(item, limit // 5)]))
    bottom = "\n\n".join(filter(None, [*_asides(item, limit // 12), _footer(item)]))
    room = limit - len(top) - len(bottom) - 1_000
    return "\n\n".join(filter(None, [top, *_findings(item, threaded, room), bottom]))


def _standing(item: Item) -> Iterator[str]:
    merged = ", and merged" if item.pull.state == "merged" and item.status == "completed" else ""
    yield f"### kraftbot: {md.line(advice.title(item))}{merged}"
    if item.reason and not (item.paused or item.waiting_gate):
        yield md.line(item.reason, 600)
    if said := advice.next_step(item):
        yield f"**Next:** {said}"


def _chain(item: Item) -> str:
    nodes = item.chain.nodes if item.plan and not item.dormant else ()
    return " → ".join(
        f"{_mark(item, node)} {md.code(node.id)}{_label(item, node)}" for node in nodes
    )


def _mark(item: Item, node: Node) -> str:
    if passed := item.record(node.id).passed:
        return "⏭️" if passed == "skipped" else "✅"
    if not (item.run and item.run.node == node.id):
        return "▫️"
    if item.stop or item.paused:
        return "✋" if item.paused or item.waiting_gate else "❌"
    return "⏳"


def _label(item: Item, node: Node) -> str:
    record = item.record(node.id)
    if isinstance(node, GateNode) and record.passed:
        return f" (approved by {md.code(record.approved_by)})"
    return f" ({record.passed})" if record.passed in ("skipped", "downgraded") else ""


def _rounds(item: Item, limit: int) -> Iterator[str]:
    rows = [
        _round_row(item, node, number, past)
        for node, record in item.nodes.items()
        if any(past.tags or past.attempt or past.autofix for past in record.rounds)
        for number, past in list(enumerate(record.rounds, 1))[-_ROUNDS_SHOWN:]
    ]
    if rows:
        yield f"{_ROUNDS_HEADER}\n{md.within(rows, limit, 'round')}"


def _round_row(item: Item, node: str, number: int, past: Round) -> str:
    judge = f"**{_VERDICTS[past.verdict]}** {md.cell(past.reasoning, 600)}" if past.verdict else ""
    counts = (f"{len(tags):,}" if tags else "" for tags in (past.fixed, past.came_back))
    cells = (md.code(node), str(number), f"{len(past.tags):,}", *counts, judge, _repair(item, past))
    return f"| {' | '.join(cells)} |"


def _repair(item: Item, past: Round) -> str:
    pushed = {commit.sha for commit in item.pushed}

    def named(commit: Commit) -> str:
        return commit.sha if commit.sha in pushed else f"{md.code(commit.sha[:7])} (not pushed)"

    if past.autofix:
        return f"{named(past.autofix)}, by its fixer"
    if not past.attempt:
        return ""
    made = ", ".join(map(named, past.attempt.commits)) or "changed nothing"
    return f"{made}, after a steer" if past.attempt.steered else made


def _findings(item: Item, threaded: Collection[str], room: int) -> Iterator[str]:
    groups = defaultdict(list)
    for each in findings.gravest_first(item.findings.values()):
        groups[findings.is_settled(item, each), each.finding.tag in threaded].append(each)

    def with_fate(tracked: Tracked) -> str:
        return f"{findings.brief(tracked)} {findings.fate(item, tracked)}"

    if alone := groups[False, False]:
        yield f"#### {md.counted(len(alone), 'open finding')} not shown on the diff"
        yield md.within(alone, room // 2, "finding", findings.in_full)
    if inline := groups[False, True]:
        title = f"{md.counted(len(inline), 'open finding')} on the diff"
        yield md.folded(title, md.within(inline, room // 5, "finding", findings.brief))
    if settled := groups[True, False]:
        title = f"{md.counted(len(settled), 'closed finding')} without a thread"
        yield md.folded(title, md.within(settled, room // 5, "finding", with_fate))


def remark(said: Remark) -> str:
    return f"- {_REMARK_LABELS[said.kind]} {md.code(said.source)}: {md.line(said.text, 1_500)}"


def _asides(item: Item, limit: int) -> Iterator[str]:
    reports = {path: report for node in item.nodes.values() for path, report in node.tasks.items()}
    lines = [line for path, report in reports.items() for line in _task_lines(item, path, report)]
    lines += [remark(said) for node in item.nodes.values() for said in node.remarks]
    lines += _rerun_lines(item)
    if item.pending_steers:
        lines.append(f"- {md.counted(len(item.pending_steers), 'steer')} to go to the next repair.")
    if lines:
        yield f"#### Also\n\n{md.within(lines, limit, 'note')}"
    for kind, label in (("inherited", "already on the base"), ("flaky", "flaky")):
        total = sum(getattr(report, kind) for report in reports.values())
        examples = [
            findings.listed(f) for r in reports.values() for k, f in r.examples if k == kind
        ]
        if total:
            more = [f"- and {total - len(examples):,} more"] if total > len(examples) else []
            why = "The merge base has them too" if kind == "inherited" else "They passed on a retry"
            listing = md.within(examples + more, limit, "finding")
            title = f"{md.counted(total, 'finding')} {label}"
            yield md.folded(title, f"{why}, so they hold nothing up.\n\n{listing}")


def _task_lines(item: Item, path: str, report: TaskReport) -> Iterator[str]:
    task = md.code(path)
    if report.status == "failed" and item.record(path.partition(".")[0]).passed == "passed":
        yield f"- {task} failed, but reported only findings that hold nothing up."
    if report.dropped:
        yield f"- {task} reported {md.counted(report.dropped, 'malformed finding')}, now dropped."
    if report.omitted:
        yield f"- {task} reported {md.counted(report.omitted, 'more finding')} than can be kept."


def _rerun_lines(item: Item) -> Iterator[str]:
    for rerun in item.reruns:
        if rerun.head != item.head.sha and rerun.head not in item.head.replaces:
            continue
        run = rerun.run
        asked = f" for {md.code(rerun.asked_by)}" if rerun.asked_by else ""
        refused = f" It did not happen: {md.line(rerun.refusal)}" if rerun.refusal else ""
        yield (
            f"- CI rerun of {md.code(run.name)}{asked}, after attempt {run.attempt} ended with: "
            f"{md.code(run.evidence)}{refused}"
        )


def _footer(item: Item) -> str:
    spent = item.total_spent
    parts = [f"Head {item.head.sha[:7]}"]
    if spent.cost_usd is not None:
        parts.append(f"cost ${spent.cost_usd:.2f}")
    if spent.tokens:
        parts.append(md.counted(spent.tokens, "token"))
    return f"<sub>{' · '.join(parts)} · `/kraft help` lists the commands</sub>"
