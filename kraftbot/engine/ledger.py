"""Following each finding from the round that found it to the commit that fixed it."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from kraftbot.chain.severity import SEVERITIES
from kraftbot.engine.findings import Finding
from kraftbot.engine.item import Item
from kraftbot.engine.outcomes import Outcome
from kraftbot.engine.records import Tracked

MOST_PER_TASK = 2_000
_MOST_CLOSED = 2_000


def admit(item: Item, path: str, outcome: Outcome) -> tuple[Finding, ...]:
    """A task's findings under their lasting tags, the gravest first."""
    # The ledger is what every task is shown, and it has not changed since this one started.
    earlier = {own: claimed for own, claimed in outcome.same_as if claimed in item.findings}
    failed = outcome.status == "failed"
    gravest = sorted(outcome.findings, key=lambda finding: SEVERITIES.index(finding.severity))
    return tuple(
        finding.but(
            tag=earlier.get(finding.tag, finding.tag),
            task=path,
            failure=finding.failure or (failed and is_grave(item, finding)),
        )
        for finding in gravest[:MOST_PER_TASK]
    )


def is_grave(item: Item, finding: Finding) -> bool:
    return finding.failure or finding.severity in item.policy.findings.loop_severities


def is_dismissed(item: Item, finding: Finding) -> bool:
    tracked = item.findings.get(finding.tag)
    return bool(tracked and tracked.dismissed_by and not finding.failure)


def holds_up(item: Item, finding: Finding) -> bool:
    return is_grave(item, finding) and not is_dismissed(item, finding)


def enter(item: Item, node: str, measured: str, findings: Iterable[Finding]) -> list[str]:
    """Write a measurement's findings down, and return the tags that came back."""
    by_tag = defaultdict(list)
    for finding in findings:
        by_tag[finding.tag].append(finding)
    came_back = []
    for tag, occurrences in by_tag.items():
        known = item.findings.get(tag)
        if known and known.gone_at:
            came_back.append(tag)
        item.findings[tag] = Tracked(
            occurrences=tuple(occurrences),
            node=node,
            measured=measured,
            head=item.head.sha,
            merge_base=item.fixed_plan.merge_base,
            came_back=bool(known and (known.gone_at or known.came_back)),
        )
    return came_back


def close(
    item: Item, measured: str, tasks: Collection[str], reported: Collection[str]
) -> list[str]:
    """Close what these tasks found before and no longer report, and return those tags."""
    gone = [
        tag
        for tag, tracked in item.findings.items()
        if tracked.is_open and tracked.finding.task in tasks and tag not in reported
    ]
    for tag in gone:
        item.findings[tag] = item.findings[tag].but(gone_at=measured)
    closed = [tag for tag, tracked in item.findings.items() if tracked.gone_at]
    for tag in closed[:-_MOST_CLOSED]:
        del item.findings[tag]
    return gone


def reopen_unpushed(item: Item) -> None:
    """What only the unpushed commits fixed is not fixed, once they are set aside."""
    for tag, tracked in item.findings.items():
        if tracked.gone_at and not item.on_branch(tracked.gone_at):
            item.findings[tag] = tracked.but(gone_at=None)
