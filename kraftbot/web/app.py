"""The aiohttp application, and running it until it is told to stop."""

import asyncio
import contextlib
import gc
import signal
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import structlog
from aiohttp import web

from kraftbot.service import credentials
from kraftbot.service.forges import Connections, connect
from kraftbot.service.service import Service, serve
from kraftbot.service.settings import BadSettings, Settings
from kraftbot.web import dashboard, intake, monitoring, pages

if TYPE_CHECKING:
    from kraftbot.web.setup import Setup

log = structlog.get_logger()


def make_app(settings: Settings, service: Service, connections: Connections) -> web.Application:
    # A compressed body is not what was signed, and could unfold past the limit.
    app = web.Application(
        client_max_size=intake.BODY_LIMIT + 1, handler_args={"auto_decompress": False}
    )
    app.add_routes(
        [
            *intake.routes(service.intake, connections.receivers),
            *monitoring.routes(service),
            *dashboard.routes(service.context, credentials.dashboard_token(settings)),
            *pages.static_routes(),
        ]
    )
    return app


def _offer_setup(
    app: web.Application, settings: Settings, service: Service, connections: Connections
) -> "Setup":
    # Imported here because it brings GitHub's client, which a server for Gitea never needs.
    from kraftbot.web.setup import Setup

    setup = Setup(settings, service, connections)
    app.add_routes(setup.routes())
    return setup


@contextlib.asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[tuple[Service, str]]:
    """The service behind its port, and the address that it listens on."""
    settings = credentials.with_stored_app(settings)
    connections = connect(settings)
    async with serve(settings, connections.forges) as service:
        app = make_app(settings, service, connections)
        setup = None if connections.forges else _offer_setup(app, settings, service, connections)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, settings.host, settings.port, backlog=1024).start()
            except OSError as error:
                raise BadSettings(f"KRAFT_HOST and KRAFT_PORT: {error}") from None
            service.listening.set()
            host, port = runner.addresses[0][:2]
            url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
            if setup:
                # Printed and not logged, since logs are kept and passed around.
                link = setup.link(settings.public_url or url.replace("0.0.0.0", "localhost"))
                print(f"To create your GitHub App, open {link}", flush=True)
            yield service, url
        finally:
            await runner.cleanup()


async def run_until_signalled(settings: Settings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running(settings) as (service, url):
        # What is loaded by now stays, and a full collection would stall the loop to walk it.
        gc.freeze()
        log.info("listening", url=url, forges=list(service.context.forges))
        await stop.wait()
        log.info("draining", seconds=settings.drain_seconds)
