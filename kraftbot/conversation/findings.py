"""How a finding reads, in its own thread and in a list."""

from collections.abc import Iterable

from kraftbot.chain.severity import SEVERITIES
from kraftbot.conversation import markdown as md
from kraftbot.engine.findings import Finding
from kraftbot.engine.item import Item
from kraftbot.engine.records import Tracked

_LINES_NAMED = 30


def is_settled(item: Item, tracked: Tracked) -> bool:
    """Fixed on the branch, and not only in commits that we hold."""
    return bool(tracked.dismissed_by or (tracked.gone_at and item.on_branch(tracked.gone_at)))


def gravest_first(findings: Iterable[Tracked]) -> list[Tracked]:
    return sorted(findings, key=lambda tracked: SEVERITIES.index(tracked.finding.severity))


def fate(item: Item, tracked: Tracked) -> str:
    if tracked.dismissed_by:
        return f"Dismissed by {md.code(tracked.dismissed_by)}."
    if not (tracked.gone_at and is_settled(item, tracked)):
        return "It was fixed, and came back." if tracked.came_back else ""
    if tracked.gone_at == tracked.measured:
        return f"No longer reported on {tracked.gone_at}."
    return f"Fixed by {tracked.gone_at}."


def thread_body(item: Item, tracked: Tracked) -> str:
    finding = tracked.finding
    paragraphs = [
        f"**{finding.severity.capitalize()}** · {md.code(finding.source_plugin)}",
        md.text(finding.message),
        md.block(finding.detail) if finding.detail else "",
        f"It occurs at {_places(tracked)}." if len(tracked.occurrences) > 1 else "",
        f"**{said}**" if (said := fate(item, tracked)) else "",
        f"<sub>tag {finding.tag}</sub>",
    ]
    return "\n\n".join(filter(None, paragraphs))


def listed(finding: Finding, places: str = "", limit: int = 300) -> str:
    where = places or md.code(finding.place or finding.source_plugin)
    return f"- **{finding.severity}** {where} {md.line(finding.message, limit)}"


def brief(tracked: Tracked) -> str:
    return listed(tracked.finding, _places(tracked))


def in_full(tracked: Tracked) -> str:
    """For a finding that has no thread, so that this is all that anyone sees of it."""
    finding = tracked.finding
    entry = f"{listed(finding, _places(tracked), limit=1_500)} <sub>tag {finding.tag}</sub>"
    if not finding.detail:
        return entry
    indented = "\n".join(f"  {line}" for line in md.block(finding.detail).split("\n"))
    return f"{entry}\n{indented}"


def _places(tracked: Tracked) -> str:
    named = list(dict.fromkeys(finding.place for finding in tracked.occurrences if finding.place))
    more = f" and {len(named) - _LINES_NAMED:,} more" if len(named) > _LINES_NAMED else ""
    return ", ".join(map(md.code, named[:_LINES_NAMED])) + more
