"""A local workspace on the volume, offered to the server over the link."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from kraftbot.git import nofollow
from kraftbot.git.blocking import in_thread
from kraftbot.sandbox.caches import Caches, has_downloads
from kraftbot.sandbox.kubernetes.keeper import CACHES
from kraftbot.sandbox.kubernetes.keeper.objects import Objects
from kraftbot.sandbox.kubernetes.keeper.parcels import Parcels
from kraftbot.sandbox.kubernetes.keeper.runner import PodRunner
from kraftbot.sandbox.kubernetes.link import Link
from kraftbot.sandbox.protocol import Command, Limits, WorkspaceSpec
from kraftbot.sandbox.workspace import LocalWorkspace

_CA_BUNDLE = Path("/tmp/ca-bundle.pem")


class KeptWorkspace:
    def __init__(self, link: Link, volume: Path, parcels: Parcels) -> None:
        self._link, self._volume = link, volume
        self._folder, self._mirror = volume / "workspace", volume / "mirror"
        self._runner = PodRunner(link, volume)
        spec, caches = WorkspaceSpec("kept", self._mirror), _PassingCaches(volume / CACHES)
        local = self._local = LocalWorkspace(self._folder, spec, self._runner, caches)
        Objects(link, self._mirror, parcels)
        link.offer(local.checkout, local.undo_edits, local.begin_change, local.read, local.remove)
        link.offer(self.run, local.changed_paths, self.take_paths)
        link.offer(self.use_cache, self.has_downloads)

    async def use_cache(self, cache: str | None, fills_cache: bool) -> None:
        self._local.spec = WorkspaceSpec("kept", self._mirror, None, cache, fills_cache)

    async def has_downloads(self) -> bool:
        return has_downloads(self._folder / "home")

    async def run(
        self, ticket: int, session: str, plain: dict[str, Any], ports: list[int], ca: bytes | None
    ) -> dict[str, Any]:
        def output(chunk: bytes, *, stdout: bool) -> None:
            self._link.tell("printed", ticket, chunk, stdout)

        if ca:
            _trust(ca)
        tools = {name: self._volume / folder for name, folder in plain["tools"].items()}
        plain.update(limits=Limits(**plain["limits"]), tools=tools)
        command = Command(**plain)
        self._runner.expect(session, ticket, ports)
        return dataclasses.asdict(await self._local.run(session, command, output))

    async def take_paths(self, paths: list[str]) -> dict[str, Any]:
        """The server's rule on paths cannot travel, so it chooses among `changed_paths`."""
        wanted = set(paths)
        return dataclasses.asdict(await self._local.take_changes(lambda path: path not in wanted))


class _PassingCaches(Caches):
    """The server holds the shared cache. Ours is only on its way in, or on its way out."""

    async def lend(self, name: str, home: Path) -> None:
        await super().lend(name, home)
        await in_thread(nofollow.remove, self._root)


def _trust(bundle: bytes) -> None:
    """Tasks get the authorities of the server, whose gateway they use."""
    new = _CA_BUNDLE.with_suffix(".new")
    new.write_bytes(bundle)
    os.environ["SSL_CERT_FILE"] = str(new.replace(_CA_BUNDLE))
