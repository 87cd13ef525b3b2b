"""The aiohttp application, and running it until it is told to stop."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator

import structlog
from aiohttp import web

from kraftbot.errors import Unavailable
from kraftbot.service.forges import Connections, connect
from kraftbot.service.service import Service, serve
from kraftbot.service.settings import BadSettings, Settings
from kraftbot.store import tallies
from kraftbot.web import intake

log = structlog.get_logger()


def make_app(service: Service, connections: Connections) -> web.Application:
    async def health(request: web.Request) -> web.Response:
        try:
            await service.context.db.read(tallies.read, "")
        except Unavailable:
            return web.json_response({"status": "the database is unavailable"}, status=503)
        return web.json_response({"status": "ok"})

    # A compressed body is not what was signed, and could unfold past the limit.
    app = web.Application(
        client_max_size=intake.BODY_LIMIT + 1, handler_args={"auto_decompress": False}
    )
    app.add_routes(
        [*intake.routes(service.intake, connections.receivers), web.get("/healthz", health)]
    )
    return app


@contextlib.asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[tuple[Service, str]]:
    """The service behind its port, and the address that it listens on."""
    connections = connect(settings)
    async with serve(settings, connections.forges) as service:
        runner = web.AppRunner(make_app(service, connections), access_log=None, shutdown_timeout=5)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, settings.host, settings.port, backlog=1024).start()
            except OSError as error:
                raise BadSettings(f"KRAFT_HOST and KRAFT_PORT: {error}") from None
            service.listening.set()
            host, port = runner.addresses[0][:2]
            yield service, f"http://{f'[{host}]' if ':' in host else host}:{port}"
        finally:
            await runner.cleanup()


async def run_until_signalled(settings: Settings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running(settings) as (service, url):
        log.info("listening", url=url, forges=list(service.context.forges))
        await stop.wait()
        log.info("draining", seconds=settings.drain_seconds)
