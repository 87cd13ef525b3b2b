"""A link over the standard streams of a command that runs in a pod."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import aiohttp
import structlog

from kraftbot.sandbox.kubernetes.link import CHUNK, LONGEST_LINE, Link
from kraftbot.sandbox.processes import end

log = structlog.get_logger()

# Each message of an exec begins with the number of its stream.
_STDIN, _STDOUT = b"\0", b"\1"


@contextlib.asynccontextmanager
async def linked(stream: aiohttp.ClientWebSocketResponse, pod: str) -> AsyncIterator[Link]:
    reader = asyncio.StreamReader(LONGEST_LINE)
    unsent: asyncio.Queue[bytes] = asyncio.Queue()
    link = Link(reader, unsent.put_nowait)
    work = (link.serve(), _send(unsent, stream), _receive(stream, reader, pod))
    tasks = [asyncio.create_task(each) for each in work]
    try:
        yield link
    finally:
        await end(*tasks)
        await stream.close()


async def _send(unsent: asyncio.Queue[bytes], stream: aiohttp.ClientWebSocketResponse) -> None:
    while line := await unsent.get():
        for start in range(0, len(line), CHUNK):
            await stream.send_bytes(_STDIN + line[start : start + CHUNK])


async def _receive(
    stream: aiohttp.ClientWebSocketResponse, reader: asyncio.StreamReader, pod: str
) -> None:
    try:
        while (message := await stream.receive()).type is aiohttp.WSMsgType.BINARY:
            number, data = message.data[:1], message.data[1:]
            if number == _STDOUT:
                reader.feed_data(data)
            elif data:
                log.warning("keeper_said", pod=pod, said=data.decode(errors="replace"))
    finally:
        reader.feed_eof()
