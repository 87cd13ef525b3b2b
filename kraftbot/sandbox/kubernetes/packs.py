"""Commits go to a volume as packs, and changed trees come back as packs that we check."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from kraftbot.git.blocking import in_thread
from kraftbot.git.command import git
from kraftbot.sandbox.kubernetes.files import download, scratch, upload
from kraftbot.sandbox.kubernetes.link import Link, RemoteError
from kraftbot.sandbox.protocol import MIB

_LARGEST_CHANGE = 256 * MIB


async def send_commit(link: Link, mirror: Path, commit: str) -> None:
    """Only what the volume lacks. It says what it has, since another replica may have sent it."""
    held = [_object_id(each) for each in await link.call("commits")]
    if commit in held:
        return
    wanted = [commit, *(f"^{each}" for each in await _present(mirror, held))]
    # On disk and not in memory, since a first pack holds the whole history.
    with scratch(mirror / "objects") as here:
        options = ("--revs", "--delta-base-offset", "--quiet", str(here / "pack"))
        made = await git(mirror, "pack-objects", *options, stdin=_lines(wanted))
        name = f"pack-{made.decode().strip()}"
        parcels = [await upload(link, here / f"{name}.{ending}") for ending in ("pack", "idx")]
    await link.call("add_pack", commit, name, *parcels)


async def fetch_tree(
    link: Link, mirror: Path, tree: str, commit: str, refuse: Callable[[str], bool]
) -> list[str]:
    """Bring `tree` into the mirror, and name the paths at which it differs from `commit`."""
    tree = _object_id(tree)
    with scratch(mirror / "objects") as here:
        parcel = await link.call("pack_tree", tree, commit)
        await download(link, parcel, here / "pack", _LARGEST_CHANGE)
        pack = await in_thread((here / "pack").read_bytes)
    # The keeper has handled what tasks wrote, so nothing that it says is taken on trust.
    await git(mirror, "unpack-objects", "--strict", "-q", stdin=pack)
    options = ("-r", "-z", "--name-only", "--ignore-submodules=none")
    paths = os.fsdecode(await git(mirror, "diff-tree", *options, commit, tree)).split("\0")[:-1]
    if smuggled := [path for path in paths if refuse(path)]:
        raise RemoteError(f"A workspace sent a change to {smuggled[0]!r}, which was refused.")
    return sorted(paths)


async def _present(mirror: Path, commits: list[str]) -> list[str]:
    said = await git(mirror, "cat-file", "--batch-check", stdin=_lines(commits))
    return [line.split()[0] for line in said.decode().splitlines() if " commit " in line]


def _object_id(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text):
        raise RemoteError(f"A workspace gave {text!r} as the id of an object.")
    return text


def _lines(words: list[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()
