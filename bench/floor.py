"""The least that an aiohttp server can do with a delivery: verify it, read it and forget it.

Run as a script, with a port and the webhook's secret.
"""

import sys

import uvloop
from aiohttp import web

from webhooks import github


def serve(port: int, secret: bytes) -> None:
    async def receive(request: web.Request) -> web.Response:
        if request.method == "POST":
            github.receive(request.headers, await request.read(), secret)
        return web.Response(status=202)

    app = web.Application()
    app.router.add_route("*", "/", receive)
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2].encode())
