"""What each repair changed."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from aiohttp import web

from kraftbot.engine.item import Item
from kraftbot.engine.records import Commit
from kraftbot.errors import NotFound, Refused
from kraftbot.git.command import GitError
from kraftbot.git.mirror import Mirror, as_text
from kraftbot.redaction import redact
from kraftbot.service import preparing
from kraftbot.service.context import Context, Interrupted
from kraftbot.store.blobs import pack_of
from kraftbot.web import pages
from kraftbot.web.dashboard.asked import item_of

_PREVIEWS = 10
_PREVIEW_LINES = 40
_MOST_LINES = 5_000
_MOST_BYTES = 2**20
_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


@dataclass(frozen=True)
class Diff:
    lines: list[tuple[str, str]]
    """The kind and the text of each."""
    is_cut: bool


async def previews(context: Context, item: Item) -> dict[str, Diff | None]:
    """Of the latest repairs, from what this machine has: an item's page waits for no fetch."""
    latest = list(_commits(item))[-_PREVIEWS:]
    return {sha: await _diff(context.mirror(item), sha, _PREVIEW_LINES) for sha in latest}


async def show(context: Context, request: web.Request) -> web.Response:
    item, sha = await item_of(context, request), request.match_info["sha"]
    if (commit := _commits(item).get(sha)) is None:
        raise NotFound(f"{item.name} has no such repair.")
    diff = await _diff(context.mirror(item), sha, _MOST_LINES)
    if diff is None:
        await _bring_back(context, item)
        diff = await _diff(context.mirror(item), sha, _MOST_LINES)
    return await pages.page("commit.html", item=item, commit=commit, diff=diff)


def _commits(item: Item) -> dict[str, Commit]:
    commits = []
    for past in (past for record in item.nodes.values() for past in record.rounds):
        commits += [past.autofix] if past.autofix else []
        commits += past.attempt.commits if past.attempt else ()
    return {commit.sha: commit for commit in (*commits, *item.pushed, *item.unpushed)}


async def _bring_back(context: Context, item: Item) -> None:
    """The mirror is only a cache, and the repair may be another replica's."""
    mirror = context.mirror(item)
    if item.pull.repo.forge not in context.forges:
        return
    with contextlib.suppress(Interrupted, Refused, GitError):
        await preparing.restore(context, item)
        # A repair that was set aside is on no branch, but its pack outlives it for a while.
        for sha in _commits(item):
            if not await mirror.has(sha) and (pack := await context.blobs.get(pack_of(sha))):
                await mirror.unpack(pack)


async def _diff(mirror: Mirror, sha: str, most_lines: int) -> Diff | None:
    try:
        patch = await mirror.recall("diff-tree", "--find-renames", "--patch", f"{sha}^", sha)
    except GitError:
        return None
    return await asyncio.to_thread(_read, patch, most_lines)


def _read(patch: bytes, most_lines: int) -> Diff:
    # The last piece is empty, or a line that was cut and may end in half a secret.
    lines = list(_classified(redact(as_text(patch[:_MOST_BYTES])).split("\n")[:-1]))
    return Diff(lines[:most_lines], len(lines) > most_lines or len(patch) > _MOST_BYTES)


def _classified(lines: list[str]) -> Iterator[tuple[str, str]]:
    in_header = False
    for line in lines:
        if line.startswith("diff --git "):
            in_header = True
            yield "file", line.rpartition(" b/")[2]
        elif line.startswith("@@") or not in_header:
            in_header = False
            yield _KINDS.get(line[:1], "same"), line
        elif not line.startswith(("index ", "--- ", "+++ ")):
            yield "hunk", line
