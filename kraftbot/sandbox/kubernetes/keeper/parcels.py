"""Files on their way to or from the server. Each is used once."""

import contextlib
import uuid
from pathlib import Path

from kraftbot.git import nofollow
from kraftbot.git.blocking import in_thread
from kraftbot.sandbox.kubernetes.archives import archive, extract, fingerprint
from kraftbot.sandbox.kubernetes.link import CHUNK, Link


class Parcels:
    def __init__(self, link: Link, volume: Path) -> None:
        self._volume, self._folder = volume, volume / "parcels"
        nofollow.remove(self._folder)
        self._folder.mkdir()
        link.offer(self.new_parcel, self.append, self.read_parcel)
        link.offer(self.holds, self.unpack, self.pack, self.pack_own)

    def path(self, parcel: str) -> Path:
        return self._folder / parcel

    async def new_parcel(self) -> str:
        return uuid.uuid4().hex

    async def append(self, parcel: str, chunk: bytes) -> None:
        with self.path(parcel).open("ab") as file:
            await in_thread(file.write, chunk)

    async def read_parcel(self, parcel: str, offset: int) -> bytes:
        with self.path(parcel).open("rb") as file:
            file.seek(offset)
            chunk = await in_thread(file.read, CHUNK)
        if not chunk:
            self.path(parcel).unlink()
        return chunk

    async def holds(self, folder: str) -> bool:
        return (self._volume / folder).exists()

    async def unpack(self, parcel: str, folder: str) -> None:
        """The folder is never seen half made."""
        new, target = self.path(f"{parcel}.new"), self._volume / folder
        new.mkdir()
        await in_thread(extract, self.path(parcel), new)
        await in_thread(nofollow.remove, target)
        target.parent.mkdir(exist_ok=True)
        new.rename(target)
        self.path(parcel).unlink()

    async def pack(self, folder: str) -> str | None:
        """Turn a folder into a parcel, if it is there."""
        if not await self.holds(folder):
            return None
        parcel = await self.new_parcel()
        await in_thread(archive, self.path(parcel), self._volume / folder)
        await in_thread(nofollow.remove, self._volume / folder)
        return parcel

    async def pack_own(self, path: str, version: str) -> str | None:
        """Make a parcel of a tool in our image, if it is the same as the server's."""
        tool, parcel = Path(path), await self.new_parcel()
        with contextlib.suppress(OSError):
            if await in_thread(fingerprint, tool) == version:
                await in_thread(archive, self.path(parcel), tool.parent, tool.name)
                return parcel
        return None
