"""The volume's git objects, which stand in for the server's mirror."""

from pathlib import Path

from kraftbot.git.blocking import in_thread
from kraftbot.git.command import git
from kraftbot.git.layout import lay_out
from kraftbot.sandbox.kubernetes.keeper.parcels import Parcels
from kraftbot.sandbox.kubernetes.link import Link

_COMMITS_NAMED = 50


class Objects:
    def __init__(self, link: Link, mirror: Path, parcels: Parcels) -> None:
        self._mirror, self._parcels = mirror, parcels
        self._received = mirror / "received"
        link.offer(self.commits, self.add_pack, self.pack_tree)

    async def commits(self) -> list[str]:
        """The latest of those whose whole history is here."""
        marks = sorted(self._received.glob("*"), key=lambda mark: mark.stat().st_mtime_ns)
        return [mark.name for mark in marks[-_COMMITS_NAMED:]]

    async def add_pack(self, commit: str, name: str, pack: str, index: str) -> None:
        packs = self._mirror / "objects/pack"
        lay_out(self._mirror, commit)
        for folder in (packs, self._received):
            folder.mkdir(exist_ok=True)
        # In this order, so that a crash leaves nothing that promises more than is there.
        self._parcels.path(pack).rename(packs / f"{name}.pack")
        self._parcels.path(index).rename(packs / f"{name}.idx")
        (self._received / commit).touch()

    async def pack_tree(self, tree: str, commit: str) -> str:
        """A parcel of what `tree` has and `commit` has not."""
        wanted = f"{tree}\n^{commit}^{{tree}}\n".encode()
        pack = await git(self._mirror, "pack-objects", "--revs", "--stdout", "-q", stdin=wanted)
        parcel = await self._parcels.new_parcel()
        await in_thread(self._parcels.path(parcel).write_bytes, pack)
        return parcel
