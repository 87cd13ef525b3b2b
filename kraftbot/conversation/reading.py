"""From what a person wrote to the commands that they meant. Talk between people is none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from kraftbot.engine.inputs import Command
from kraftbot.engine.verbs import VERBS

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MOST_COMMANDS = 10
_SHORTEST_QUOTATION = 12
_TAKE_A_PARAGRAPH = ("steer", "reject")
_COMMAND = re.compile(r"[ \t]*/kraft(?:bot)?(?=[\s:]|$)[\s:]*([\w-]*)[.,:;!]*", re.IGNORECASE)
_EMAIL_TRAILER = re.compile(
    r"""^(?: (?:On|Am|Le|El|Il|Op|Em)\ .{5,200}(?:\n.{0,200})?
             (?:wrote|schrieb.{0,200}|écrit|escribió|scritto|schreef.{0,200}|escreveu)\ ?:\ *$
           | --\ ?$ | -{2,}\ ?(?:Original|Forwarded)\ Message | _{20,}$
           | \*?From:.*\n\*?(?:Sent|Date): | Sent\ from\ my\ | Get\ Outlook\ for\b
           | (?:—\n)?Reply\ to\ this\ email\ directly )""",
    re.MULTILINE | re.VERBOSE | re.IGNORECASE,
)
_HIDDEN = r"<!--.*?(?:-->|\Z)"
_NOT_PROSE = re.compile(
    rf"{_HIDDEN}|<blockquote\b(?:.*</blockquote>|.*)|<(pre|code)\b.*?(?:</\1>|\Z)"
    r"|(?<!`)(`{1,9})(?!`)(?:(?!\n\n).){1,2000}?(?<!`)\2(?!`)",
    re.DOTALL | re.IGNORECASE,
)


@dataclass(frozen=True)
class Setting:
    """What the words were written next to."""

    handle: str
    question: str | None = None
    """What the item is waiting to be told."""
    finding: str | None = None
    """The tag of the finding whose thread this is."""
    finding_is_open: bool = False


@dataclass(frozen=True)
class _Line:
    words: str
    """As written, but for HTML comments."""
    prose: str
    """With all that is code blanked out too."""


@dataclass(frozen=True)
class _Parsed:
    own: Sequence[_Line]
    quoted: str


def read_comment(body: str, setting: Setting) -> list[Command]:
    if not _may_be_for_us(body, setting):
        return []
    parsed = _parse(body)
    return _typed_commands(parsed.own, setting) or _plain_words(parsed, setting)


def read_review(
    state: str, body: str, inline: Sequence[str], setting: Setting, *, at_gate: bool
) -> list[Command]:
    """`inline` holds its inline comments, each already headed by its place."""
    parsed = _parse(body)
    typed = _typed_commands(parsed.own, setting)
    decides = at_gate and not any(command.verb in ("approve", "reject") for command in typed)
    if decides and state == "changes_requested":
        said = "" if typed else _words(parsed.own)
        reason = "\n\n".join(filter(None, [said, *inline])) or "Changes were requested."
        return [Command("reject", reason, implied=True), *typed]
    if decides and state == "approved":
        return [*typed, Command("approve", implied=True)]
    return typed or _plain_words(parsed, setting)


def own_words(body: str) -> str:
    return _words(_parse(body).own)


def _may_be_for_us(body: str, setting: Setting) -> bool:
    """Most comments are not, and parsing is slow."""
    is_named = re.search(rf"/kraft|@{re.escape(setting.handle)}", body, re.IGNORECASE)
    return bool(is_named or setting.finding_is_open or setting.question)


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Only the blocks are needed, and inline parsing is the slow part.
    return MarkdownIt("commonmark").disable("inline")


def _parse(body: str) -> _Parsed:
    source = re.sub(r"\r\n?", "\n", body).removeprefix("\ufeff").replace("\xa0", " ")
    lines = source.split("\n")
    kinds: dict[int, str] = {}
    for token in _markdown().parse(source):
        if token.map and token.type in ("blockquote_open", "fence", "code_block"):
            for number in range(*token.map):
                kinds.setdefault(number, token.type)
    quoted = [line for number, line in enumerate(lines) if kinds.get(number) == "blockquote_open"]

    outside = "\n".join("" if number in kinds else line for number, line in enumerate(lines))
    if trailer := _EMAIL_TRAILER.search(outside):
        outside = outside[: trailer.start()]
    prose = _NOT_PROSE.sub(lambda found: re.sub(r"[^\n]", "·", found[0]), outside).split("\n")
    words = _NOT_PROSE.sub(_without_hidden, outside).split("\n")
    own = [
        _Line(lines[number], "") if number in kinds else _Line(*pair)
        for number, pair in enumerate(zip(words, prose, strict=True))
        if kinds.get(number) != "blockquote_open"
    ]
    return _Parsed(own, "\n".join(quoted))


def _without_hidden(found: re.Match[str]) -> str:
    is_unsaid = found[0].lower().startswith(("<!--", "<blockquote"))
    return "\n" * found[0].count("\n") if is_unsaid else found[0]


def _words(lines: Sequence[_Line]) -> str:
    return "\n".join(line.words for line in lines).strip()


def _typed_commands(lines: Sequence[_Line], setting: Setting) -> list[Command]:
    starts = [number for number, line in enumerate(lines) if _COMMAND.match(line.prose)]
    commands = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        typed = _COMMAND.match(lines[start].words)
        assert typed, "a line's words begin as its prose does"
        verb = typed[1].lower().replace("_", "-") or "help"
        text = lines[start].words[typed.end() :]
        if verb in _TAKE_A_PARAGRAPH:
            text = "\n".join([text, *(line.words for line in lines[start + 1 : end])])
        commands.append(Command(verb, text.strip(), setting.finding))
    return commands[:_MOST_COMMANDS]


def _plain_words(parsed: _Parsed, setting: Setting) -> list[Command]:
    said, prose = _words(parsed.own), "\n".join(line.prose for line in parsed.own).strip()
    mention = re.compile(rf"(?<![\w/.-])@{re.escape(setting.handle)}(?:\[bot\])?(?![\w/-])", re.I)
    if mention.search(prose):
        addressed = re.match(rf"{mention.pattern}[\s,:]*", said, re.I)
        rest = said[addressed.end() :] if addressed else said
        if (verb := rest.lower().rstrip(".!") or "help") in VERBS:
            return [Command(verb, finding=setting.finding)]
        return [Command("steer", rest, setting.finding)]
    is_for_someone_else = prose.startswith("@")
    if not said or is_for_someone_else:
        return []
    if setting.finding_is_open or _quotes(parsed.quoted, setting.question):
        return [Command("steer", said, setting.finding, implied=True)]
    return []


def _quotes(quoted: str, question: str | None) -> bool:
    # Letters alone, since a quotation has been through escaping and rewrapping.
    part, whole = (re.sub(r"&\w+;|[\W_]", "", each.lower()) for each in (quoted, question or ""))
    return bool(whole) and (whole in part or (len(part) >= _SHORTEST_QUOTATION and part in whole))
