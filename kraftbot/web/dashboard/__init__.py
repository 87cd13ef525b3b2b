"""The operator's read-only pages."""

from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from kraftbot.errors import NotFound, Unavailable
from kraftbot.service.context import Context
from kraftbot.web import pages
from kraftbot.web.access import Door
from kraftbot.web.dashboard import item, listing, logs, repairs

View = Callable[[Context, web.Request], Awaitable[web.StreamResponse]]

_ITEM = "/items/{key:[A-Za-z0-9_-]+}"
# A session becomes part of a blob's name.
_LOG = _ITEM + "/logs/{session:[A-Za-z0-9-]{1,100}}"
_VIEWS: dict[str, View] = {
    "/": listing.show,
    _ITEM: item.show,
    _ITEM + "/commits/{sha:[0-9a-f]+}": repairs.show,
    _LOG: logs.show,
    _LOG + "/more": logs.more,
    _LOG + "/text": logs.download,
}


def routes(context: Context, token: str) -> list[web.RouteDef]:
    return Door(token).routes({path: _handler(context, view) for path, view in _VIEWS.items()})


def _handler(context: Context, view: View) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            return await view(context, request)
        except NotFound as missing:
            return await pages.notice(404, "Not found", str(missing))
        except Unavailable as outage:
            return await pages.notice(503, "Try again shortly", str(outage))

    return handle
