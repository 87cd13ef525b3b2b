"""The gateway, from inside every sandbox that isolates."""

import pytest
from aiohttp import web

from tests.support.sandbox import sh

FETCH = """
import http.client, os, sys
proxy = os.environ["https_proxy"].removeprefix("http://")
for host in sys.argv[1:]:
    plain = http.client.HTTPConnection(proxy)
    plain.request("POST", f"http://{host}/simple?q=1", b"x" * 300_000)
    answer = plain.getresponse()
    print(answer.status, answer.read().decode().strip() if answer.status == 200 else "")
    tunnel = http.client.HTTPConnection(proxy)
    tunnel.set_tunnel(host)
    try:
        tunnel.request("GET", "/tunnelled")
        print(tunnel.getresponse().read().decode())
    except OSError as error:
        print(error)
"""


@pytest.fixture
async def port(aiohttp_raw_server):
    async def echo(request):
        return web.Response(text=f"{request.path_qs} {len(await request.read())}")

    return (await aiohttp_raw_server(echo)).port


async def test_only_what_the_operator_allows_is_reached(new_sandbox, checked_out, port):
    workspace = await checked_out(await new_sandbox(allow=["localhost"]))
    script = f"python3 - localhost:{port} 127.0.0.1:{port}"
    printed = await sh(workspace, script, stdin=FETCH.encode(), network=True)
    assert printed.splitlines() == [
        "200 /simple?q=1 300000",
        "/tunnelled 0",
        "403 ",
        "Tunnel connection failed: 403 Forbidden",
    ]


async def test_the_proxy_is_there_only_for_a_task_with_network(workspace, tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text("the operator's authority\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    script = "cat $PIP_CERT $NODE_EXTRA_CA_CERTS; echo $HTTPS_PROXY"
    *bundles, proxy = (await sh(workspace, script, network=True)).splitlines()
    assert bundles == ["the operator's authority"] * 2

    async def model(request):
        return web.Response()

    address = ("127.0.0.1", int(proxy.rpartition(":")[2]))
    connect = f"import socket; print(socket.socket().connect_ex({address}) != 0)"
    script = f'env | grep -i proxy || python3 -c "{connect}"'
    assert await sh(workspace, script, endpoint=model) == "True\n"
