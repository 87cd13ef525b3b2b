"""The comments of their own: a question, a gate, a stop, a downgrade, and replies."""

from collections.abc import Iterator

from kraftbot.conversation import advice, findings, summary
from kraftbot.conversation import markdown as md
from kraftbot.conversation.usage import COMMANDS
from kraftbot.engine.item import Item
from kraftbot.engine.records import Note, Stop

OVER = "\n\n✔️ *This no longer waits for anyone.*"
_FINDINGS_ROOM = 12_000
_REMARKS_ROOM = 8_000


def render(item: Item, note: Note, offered: str = "") -> str:
    """`offered` is the rendered offer of unpushed commits, if the note makes one."""
    if note.stop:
        parts = [*_stop(item, note, note.stop), offered]
        can_push = bool(note.offer and note.offer.pushable)
        parts.append(advice.next_step_of(note.stop, can_push=can_push))
    elif note.kind == "downgrade":
        parts = [
            f"### The judge let {md.code(note.node or '')} pass with findings open",
            md.quote(md.text(note.text or "It gave no reason.")),
            _findings(item, note),
            "If they should be fixed after all, say so with `/kraft steer <text>`.",
        ]
    elif note.kind == "help":
        rows = (f"| `/kraft {usage}` | {does} |" for usage, does in COMMANDS.items())
        parts = [
            "\n".join(["| Command | What it does |", "|---|---|", *rows]),
            "A reply in a finding's thread, or a comment that mentions the bot, is a steer too.",
        ]
    else:
        parts = [md.text(note.text)]
    return "\n\n".join(filter(None, parts))


def is_over(item: Item, note: Note) -> bool:
    """Whether the item has moved on from the stop that this note announced."""
    latest = next(each for each in reversed(item.notes) if each.stop)
    return not (note is latest and item.stop and note.stop and item.stop.kind == note.stop.kind)


def _stop(item: Item, note: Note, stop: Stop) -> Iterator[str]:
    yield f"### {md.line(advice.title_of(stop, note.node))}"
    label, _, said = stop.reason.partition(": ")
    if stop.kind == "gate":
        yield md.text(note.text)
        yield f"An approval holds until the branch moves on from {note.head}."
    elif stop.kind == "admission":
        yield "Nobody with write access is known to have pushed these changes, so nothing has run."
    elif stop.kind == "config":
        yield md.block(said, limit=8_000)
    elif stop.kind == "question":
        yield md.quote(md.text(said, limit=20_000))
    elif label == "judge":
        yield f"The judge stopped the loop:\n\n{md.quote(md.text(said))}"
    else:
        yield md.text(stop.reason)
    yield _findings(item, note)
    yield md.within(note.remarks, _REMARKS_ROOM, "note", summary.remark)


def _findings(item: Item, note: Note) -> str:
    known = findings.gravest_first(item.findings[t] for t in note.findings if t in item.findings)
    listing = md.within(known, _FINDINGS_ROOM, "finding", findings.brief)
    return md.folded(md.counted(len(known), "open finding"), listing) if len(known) > 5 else listing
