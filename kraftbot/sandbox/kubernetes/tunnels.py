"""A task's connections, carried over the link from its keeper to the server's gateway."""

import asyncio
import contextlib
import itertools
import socket
from collections.abc import AsyncIterator

from kraftbot.errors import Unavailable
from kraftbot.sandbox.kubernetes.link import CHUNK, Link, RemoteError
from kraftbot.sandbox.processes import end
from kraftbot.sandbox.serving import Serve


class Tunnels:
    """Each chunk is a call that is awaited, so a slow reader holds up only its own connection."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._ids = itertools.count()
        self._sockets: dict[int, socket.socket] = {}
        self._writing: dict[int, asyncio.Task[None]] = {}
        link.offer(self.deliver)

    async def carry(self, ticket: int, port: int, connection: socket.socket) -> None:
        """The keeper's end, for a connection that a task made to one of its ports."""
        id = next(self._ids)
        async with self._known_as(id, connection):
            # It starts only once the call below is on its way.
            sending = asyncio.create_task(self._send(id))
            try:
                with contextlib.suppress(Unavailable, RemoteError):
                    await self._link.call("connect", ticket, port, id)
            finally:
                await end(sending)

    async def accept(self, id: int, serve: Serve) -> None:
        """The server's end, which `serve` takes for an ordinary connection."""
        near, far = socket.socketpair()
        async with self._known_as(id, near):
            serving = asyncio.ensure_future(serve(far))
            try:
                await self._send(id)
            finally:
                await end(serving)

    async def deliver(self, id: int, chunk: bytes) -> bool:
        """Whether anyone still reads. An empty chunk is the end of the stream."""
        try:
            if chunk:
                write = asyncio.get_running_loop().sock_sendall(self._sockets[id], chunk)
                self._writing[id] = asyncio.create_task(write)
                await self._writing[id]
            else:
                self._sockets[id].shutdown(socket.SHUT_WR)
        except (KeyError, OSError):
            return False
        return True

    async def _send(self, id: int) -> None:
        while True:
            try:
                chunk = await asyncio.get_running_loop().sock_recv(self._sockets[id], CHUNK)
            except OSError:
                chunk = b""
            if not await self._link.call("deliver", id, chunk) or not chunk:
                return

    @contextlib.asynccontextmanager
    async def _known_as(self, id: int, connection: socket.socket) -> AsyncIterator[None]:
        connection.setblocking(False)
        self._sockets[id] = connection
        try:
            yield
        finally:
            with self._sockets.pop(id):
                # Closed under a waiting write, its descriptor could pass to another connection.
                if writing := self._writing.pop(id, None):
                    await end(writing)
