"""Moving files and folders between the server and a volume, a chunk at a time."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kraftbot.git import nofollow
from kraftbot.git.blocking import in_thread
from kraftbot.sandbox.kubernetes.archives import archive, fingerprint
from kraftbot.sandbox.kubernetes.keeper import CACHES, TOOLS
from kraftbot.sandbox.kubernetes.link import CHUNK, Link, RemoteError
from kraftbot.sandbox.protocol import MIB
from kraftbot.sandbox.runner import slug

_LARGEST_CACHE = 4096 * MIB


class TooLarge(RemoteError):
    pass


async def upload(link: Link, file: Path) -> str:
    """Returns the name under which the keeper holds it, for one further call."""
    name: str = await link.call("new_parcel")
    with file.open("rb") as source:
        while chunk := await in_thread(source.read, CHUNK):
            await link.call("append", name, chunk)
    return name


async def download(link: Link, parcel: str, file: Path, limit: int) -> None:
    with file.open("wb") as target:
        while chunk := await link.call("read_parcel", parcel, target.tell()):
            if target.tell() + len(chunk) > limit:
                raise TooLarge(f"A workspace sent more than {limit // MIB} MiB.")
            await in_thread(target.write, chunk)


@contextlib.contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    # In an object store, git's own clean-up takes what a crash leaves under this prefix.
    with tempfile.TemporaryDirectory(prefix="tmp_", dir=parent) as folder:
        yield Path(folder)


class Supplies:
    """Tools and download caches. A cache is an archive that the server never opens."""

    def __init__(self, root: Path) -> None:
        """Blocks."""
        self._caches, self._scratch = root / "cache-archives", root / "scratch"
        nofollow.remove(self._scratch)
        self._scratch.mkdir()
        self._caches.mkdir(exist_ok=True)

    async def send_tool(self, link: Link, tool: Path) -> str:
        """Where it is on the volume, which keeps it for later tasks."""
        tool = tool.resolve()
        version = await in_thread(fingerprint, tool)
        folder = f"{TOOLS}/{version}"
        if tool.exists() and not await link.call("holds", folder):
            # An agent's CLI is hundreds of megabytes, and the keeper's image may have this one.
            parcel = await link.call("pack_own", str(tool), version)
            await link.call("unpack", parcel or await self._upload_tool(link, tool), folder)
        return f"{folder}/{tool.name}"

    async def lend_cache(self, link: Link, cache: str) -> None:
        kept = self._caches / slug(cache)
        if kept.exists() and not await link.call("has_downloads"):
            await link.call("unpack", await upload(link, kept), f"{CACHES}/{slug(cache)}")

    async def keep_cache(self, link: Link, cache: str) -> None:
        """If the keeper has one to share. A cache only saves time, so failing is no error."""
        with scratch(self._scratch) as here, contextlib.suppress(RemoteError, OSError):
            if parcel := await link.call("pack", f"{CACHES}/{slug(cache)}"):
                await download(link, parcel, here / "cache.tar", _LARGEST_CACHE)
                (here / "cache.tar").replace(self._caches / slug(cache))

    async def _upload_tool(self, link: Link, tool: Path) -> str:
        with scratch(self._scratch) as here:
            await in_thread(archive, here / "tool.tar", tool.parent, tool.name)
            return await upload(link, here / "tool.tar")
