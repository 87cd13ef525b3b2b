"""Serving a task's connections for as long as the task runs, and no longer."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable

from kraftbot.git.children import readable
from kraftbot.sandbox.protocol import Handler

# Each costs the server descriptors. Further connections wait in the task's own backlog.
_MOST_CONNECTIONS = 64

Serve = Callable[[socket.socket], Awaitable[None]]
"""Answers one connection, and closes it."""


@contextlib.asynccontextmanager
async def serving(listener: socket.socket, serve: Serve) -> AsyncIterator[None]:
    room = asyncio.Semaphore(_MOST_CONNECTIONS)
    tasks: set[asyncio.Task[None]] = set()

    async def serve_one(connection: socket.socket) -> None:
        with contextlib.suppress(OSError):
            await serve(connection)

    def admit(connection: socket.socket) -> None:
        def done(task: asyncio.Task[None]) -> None:
            tasks.discard(task)
            room.release()

        task = asyncio.create_task(serve_one(connection))
        tasks.add(task)
        task.add_done_callback(done)

    async def accept() -> None:
        while await room.acquire():
            await readable(listener.fileno())
            try:
                admit(listener.accept()[0])
            except OSError:
                room.release()
                await asyncio.sleep(0.05)

    with listener:
        listener.setblocking(False)
        tasks.add(asyncio.create_task(accept()))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


def endpoint(handler: Handler) -> Serve:
    from aiohttp import web  # Slow to import, and most runs have no agent.

    class Connection(web.RequestHandler):
        def __init__(self) -> None:
            super().__init__(server, loop=loop, access_log=None)  # type: ignore[arg-type]
            self.lost = asyncio.Event()

        def connection_lost(self, exc: BaseException | None) -> None:
            super().connection_lost(exc)
            self.lost.set()

    async def serve(accepted: socket.socket) -> None:
        transport, connection = await loop.connect_accepted_socket(Connection, accepted)
        try:
            await connection.lost.wait()
        finally:
            transport.abort()
            await connection.lost.wait()

    loop = asyncio.get_running_loop()
    server = web.Server(handler, handler_cancellation=True)
    return serve
