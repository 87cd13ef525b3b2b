"""Keep the workspace on this pod's volume, for as long as the server is on the standard streams."""

import asyncio
import sys

import structlog

from kraftbot.sandbox.kubernetes.keeper import ALIVE, VOLUME
from kraftbot.sandbox.kubernetes.keeper.canary import Canary
from kraftbot.sandbox.kubernetes.keeper.parcels import Parcels
from kraftbot.sandbox.kubernetes.keeper.workspace import KeptWorkspace
from kraftbot.sandbox.kubernetes.link import LONGEST_LINE, Link


async def main() -> None:
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(LONGEST_LINE)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    stdout, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    link = Link(reader, stdout.write)
    KeptWorkspace(link, VOLUME, Parcels(link, VOLUME))
    Canary(link)
    await link.serve(on_message=ALIVE.touch)


asyncio.run(main())
