"""A workspace on a volume of the cluster. It has a keeper only while it is in use."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any

from pydantic import TypeAdapter

from kraftbot.errors import MayRecur, Unavailable
from kraftbot.git.blocking import uninterrupted
from kraftbot.sandbox.addresses import AllowList
from kraftbot.sandbox.kubernetes import packs
from kraftbot.sandbox.kubernetes.files import Supplies
from kraftbot.sandbox.kubernetes.keepers import Keeper, Keepers
from kraftbot.sandbox.kubernetes.link import NotStarted
from kraftbot.sandbox.kubernetes.manifests import Volume
from kraftbot.sandbox.kubernetes.tasks import Task
from kraftbot.sandbox.mounts import INSIDE
from kraftbot.sandbox.processes import end
from kraftbot.sandbox.protocol import Changes, Command, Exit, Output, Paths, WorkspaceSpec

# Long enough for an item's next step to find the keeper still there.
LINGER_SECONDS = 5.0

_CHANGES = TypeAdapter(Changes)
_PATHS = TypeAdapter(list[str])
_CONTENT: TypeAdapter[bytes | None] = TypeAdapter(bytes | None)


class RemoteWorkspace:
    def __init__(
        self,
        volume: Volume,
        spec: WorkspaceSpec,
        keepers: Keepers,
        supplies: Supplies,
        allowed: AllowList,
    ) -> None:
        self.spec = spec
        self._volume, self._keepers = volume, keepers
        self._supplies, self._allowed = supplies, allowed
        self._keeper: Keeper | None = None
        self._holding = contextlib.AsyncExitStack()
        self._changing_keeper, self._sending = asyncio.Lock(), asyncio.Lock()
        self._users = 0
        self._lingering: asyncio.Task[None] | None = None
        self._commit: str | None = None
        """What we checked out, unless another replica may have had the volume since."""

    def paths(self, session: str) -> Paths:
        return INSIDE.paths

    async def checkout(self, commit: str) -> None:
        async with self._kept(afresh=True) as keeper:
            async with self._sending:
                await packs.send_commit(keeper.link, self.spec.mirror.absolute(), commit)
            await keeper.link.call("checkout", commit)
            self._commit = commit

    async def run(self, session: str, command: Command, output: Output) -> Exit:
        spec, supplies = self.spec, self._supplies
        async with self._kept() as keeper:
            link = keeper.link
            async with self._sending:
                tools = {n: await supplies.send_tool(link, at) for n, at in command.tools.items()}
                if spec.cache:
                    await supplies.lend_cache(link, spec.cache)
            link.tell("use_cache", spec.cache, spec.fills_cache)
            task = Task(session, command, output, spec.image, tools)
            exit = await keeper.tasks.run(task, self._allowed)
            if spec.cache and spec.fills_cache:
                async with self._sending:
                    await supplies.keep_cache(link, spec.cache)
        return exit

    async def undo_edits(self) -> Sequence[str]:
        return _PATHS.validate_python(await self._call("undo_edits"))

    async def begin_change(self) -> None:
        await self._call("begin_change")

    async def take_changes(self, refuse: Callable[[str], bool]) -> Changes:
        async with self._kept() as keeper:
            link, mirror, commit = keeper.link, self.spec.mirror.absolute(), self._commit
            assert commit
            changed = _PATHS.validate_python(await link.call("changed_paths"))
            wanted = [path for path in changed if not refuse(path)]
            taken = _CHANGES.validate_python(await link.call("take_paths", wanted))
            paths = await packs.fetch_tree(link, mirror, taken.tree, commit, refuse)
        return Changes(taken.tree, paths, taken.dropped, taken.message)

    async def read(self, path: str, limit: int) -> bytes | None:
        return _CONTENT.validate_python(await self._call("read", path, limit))

    async def remove(self, path: str) -> None:
        await self._call("remove", path)

    async def release(self) -> None:
        """End the keeper, and its tasks with it."""
        if self._lingering:
            await end(self._lingering)
        async with self._changing_keeper:
            self._commit = None
            await self._drop_keeper()

    async def _call(self, name: str, *args: object) -> Any:
        async with self._kept() as keeper:
            return await keeper.link.call(name, *args)

    @contextlib.asynccontextmanager
    async def _kept(self, *, afresh: bool = False) -> AsyncIterator[Keeper]:
        self._users += 1
        if self._lingering:
            self._lingering.cancel()
        try:
            keeper = await self._live_keeper(afresh)
            with _suspecting_the_task():
                yield keeper
        finally:
            self._users -= 1
            if not self._users and self._keeper:
                self._lingering = asyncio.create_task(self._linger())

    async def _live_keeper(self, afresh: bool) -> Keeper:
        async with self._changing_keeper:
            if self._keeper and self._keeper.link.lost:
                await self._drop_keeper()
            # Going on in mid-step could take the volume back from the item's new replica.
            if self._commit is None and not afresh:
                raise MayRecur("The workspace's pod was lost, so the step must start again.")
            if self._keeper is None:
                starting = self._keepers.started(self._volume)
                self._keeper = await self._holding.enter_async_context(starting)
            return self._keeper

    async def _linger(self) -> None:
        await asyncio.sleep(LINGER_SECONDS)
        async with self._changing_keeper:
            await self._drop_keeper()

    async def _drop_keeper(self) -> None:
        keeper, self._keeper = self._keeper, None
        if keeper and keeper.link.lost:
            self._commit = None
        await uninterrupted(self._holding.aclose())


@contextlib.contextmanager
def _suspecting_the_task() -> Iterator[None]:
    """A task can exhaust its volume, its keeper or its node, and each looks like an outage."""
    try:
        yield
    except NotStarted:
        raise
    except Unavailable as error:
        raise MayRecur(str(error)) from error
