import asyncio
import socket

import pytest

from kraftbot.sandbox.addresses import AllowList
from kraftbot.sandbox.gateway import proxy
from kraftbot.sandbox.serving import serving


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:4700::1111", "64:ff9b::5db8:d822"])
def test_public_addresses_are_permitted(address):
    assert AllowList().permits("example.com", address)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1"),
        *("169.254.169.254", "168.63.129.16", "192.0.0.192", "224.0.0.1", "255.255.255.255"),
        *("::1", "::", "fe80::1%eth0", "fd00:ec2::254", "fec0::1", "ff0e::1", "::127.0.0.1"),
        *("::ffff:127.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:7f00:1::", "2001::1"),
    ],
)
def test_other_addresses_are_not(address):
    assert not AllowList().permits("example.com", address)


@pytest.mark.parametrize(
    ("host", "address", "expected"),
    [
        pytest.param("Mirror.Corp.", "192.168.0.9", True, id="host"),
        pytest.param("notmirror.corp", "192.168.0.9", False, id="longer-host"),
        pytest.param("npm.cache.corp", "192.168.0.9", True, id="wildcard"),
        pytest.param("evilcache.corp", "192.168.0.9", False, id="wildcard-needs-its-dot"),
        pytest.param("any", "10.1.9.9", True, id="block"),
        pytest.param("any", "::ffff:10.1.9.9", True, id="block-mapped"),
        pytest.param("any", "10.2.0.1", False, id="outside-block"),
    ],
)
def test_the_operator_may_allow_more(host, address, expected):
    allowed = AllowList.parse(["mirror.corp", " *.cache.corp", "10.1.0.0/16", ""])
    assert allowed.permits(host, address) is expected


@pytest.mark.parametrize("entry", ["https://mirror.corp", "mirror.corp:443", "10.0.0.0/33", "*"])
def test_a_bad_entry_is_named(entry):
    with pytest.raises(ValueError, match="not a host name"):
        AllowList.parse([entry])


@pytest.fixture
async def upstream():
    """A server that answers with all it was sent, once its client has finished sending."""

    async def echo(reader, writer):
        writer.write(await reader.read())
        writer.close()

    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1]


async def ask(request, allow=()):
    listener = socket.create_server(("127.0.0.1", 0))
    async with serving(listener, proxy(AllowList.parse(allow), [])):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(request.encode())
        writer.write_eof()
        answer = await reader.read()
        writer.close()
    return answer.decode()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
async def test_loopback_is_refused_however_it_is_spelled(upstream, host):
    assert (await ask(f"CONNECT {host}:{upstream} HTTP/1.1\r\n\r\n")).startswith("HTTP/1.1 403")


@pytest.mark.parametrize(
    "line",
    ["", "GET / HTTP/1.1", "CONNECT localhost HTTP/1.1", "CONNECT localhost:99999 HTTP/1.1"],
)
async def test_a_malformed_request_is_refused(line):
    assert (await ask(f"{line}\r\n\r\n")).startswith("HTTP/1.1 400")


async def test_a_tunnel_carries_everything_and_survives_a_half_close(upstream):
    body = "x" * 1_000_000
    answer = await ask(f"CONNECT 127.0.0.1:{upstream} HTTP/1.1\r\n\r\n{body}", ["127.0.0.0/8"])
    assert answer == f"HTTP/1.1 200 Connection established\r\n\r\n{body}"


async def test_plain_http_loses_the_headers_that_were_for_the_proxy(upstream):
    headers = "Host: a\r\nProxy-Authorization: b\r\nConnection: keep-alive\r\n\r\n"
    answer = await ask(f"GET http://127.0.0.1:{upstream} HTTP/1.1\r\n{headers}", ["127.0.0.1"])
    assert answer == "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"
