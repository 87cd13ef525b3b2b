"""A task's only way out: an HTTP proxy that resolves names itself and checks every address."""

import asyncio
import contextlib
import functools
import socket
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlsplit

from kraftbot.sandbox.addresses import AllowList
from kraftbot.sandbox.serving import Serve

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_CONNECT_SECONDS = 10
_REFUSALS_NOTED = 3
_CHUNK = 64 * 1024
_NOT_FORWARDED = ("connection:", "keep-alive:", "proxy-connection:", "proxy-authorization:")


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, why: str) -> None:
        body = f"kraftbot: {why}\n".encode()
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Length: {len(body)}\r\n"
        self.answer = f"{head}Connection: close\r\n\r\n".encode() + body


@dataclass(frozen=True)
class _Request:
    host: str
    port: int
    head: bytes | None
    """What to send on, for plain HTTP. A tunnel has none."""


def proxy(allowed: AllowList, refused: list[str]) -> Serve:
    """Notes the first few hosts in `refused`, since few clients show a proxy's answer."""
    # Look-ups share the server's threads, so one task may not have many under way.
    return functools.partial(_serve, allowed, refused, asyncio.Semaphore(2))


async def _serve(
    allowed: AllowList, refused: list[str], lookups: asyncio.Semaphore, accepted: socket.socket
) -> None:
    reader, writer = await asyncio.open_connection(sock=accepted)
    with contextlib.closing(writer):
        try:
            request = await _read_request(reader)
            async with lookups:
                addresses = await _resolve(request, allowed, refused)
            far_reader, far_writer = await _connect(request, addresses)
        except _Refusal as refusal:
            writer.write(refusal.answer)
            return
        try:
            if request.head is None:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                far_writer.write(request.head)
            await _splice((reader, writer), (far_reader, far_writer))
        finally:
            far_writer.transport.abort()


async def _read_request(reader: asyncio.StreamReader) -> _Request:
    try:
        first, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        method, target, version = first.split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if url.hostname and method == "CONNECT" and url.port:
            return _Request(url.hostname, url.port, None)
        if url.hostname and url.scheme == "http":
            path = (url.path or "/") + (f"?{url.query}" if url.query else "")
            kept = [header for header in headers if not header.lower().startswith(_NOT_FORWARDED)]
            # One request a connection: the next might be meant for another host.
            lines = [f"{method} {path} {version}", *kept, "Connection: close", "", ""]
            return _Request(url.hostname, url.port or 80, "\r\n".join(lines).encode("latin-1"))
    except (ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        pass
    raise _Refusal(HTTPStatus.BAD_REQUEST, "expected CONNECT host:port, or an http:// URL")


async def _resolve(request: _Request, allowed: AllowList, refused: list[str]) -> list[str]:
    host, loop = request.host, asyncio.get_running_loop()
    try:
        # A resolver would stop reading at a NUL, and the allow-list would not.
        if not host.isprintable():
            raise ValueError(host)
        found = await loop.getaddrinfo(host, request.port, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        raise _Refusal(HTTPStatus.BAD_GATEWAY, f"{host!r} could not be resolved") from None
    addresses = [str(entry[4][0]) for entry in found]
    if permitted := [address for address in addresses if allowed.permits(host, address)]:
        return permitted
    if host not in refused and len(refused) < _REFUSALS_NOTED:
        refused.append(host)
    raise _Refusal(
        HTTPStatus.FORBIDDEN, f"{host} is not public, and KRAFT_NETWORK_ALLOW does not name it"
    )


async def _connect(request: _Request, addresses: list[str]) -> Stream:
    # To the address that was checked, never the name: it might resolve otherwise a second time.
    for address in addresses:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                return await asyncio.open_connection(address, request.port)
    raise _Refusal(HTTPStatus.BAD_GATEWAY, f"{request.host}:{request.port} does not answer")


async def _splice(near: Stream, far: Stream) -> None:
    upload = asyncio.create_task(_pump(near[0], far[1]))
    try:
        await _pump(far[0], near[1])
    finally:
        upload.cancel()


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    # uvloop raises RuntimeError for a transport that has closed.
    with contextlib.suppress(OSError, RuntimeError):
        try:
            while chunk := await reader.read(_CHUNK):
                writer.write(chunk)
                await writer.drain()
        finally:
            writer.write_eof()
