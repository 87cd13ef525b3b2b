"""POST /webhooks/{forge}: verify, store, and only then acknowledge."""

from collections.abc import Mapping

from aiohttp import web

from kraftbot.errors import Unavailable
from kraftbot.service.forges import Receiver
from kraftbot.service.intake import Intake
from webhooks.events import BadSignature, Malformed

BODY_LIMIT = 25 * 2**20


def routes(intake: Intake, receivers: Mapping[str, Receiver]) -> list[web.RouteDef]:
    async def receive(request: web.Request) -> web.Response:
        read = receivers.get(request.match_info["forge"])
        if read is None:
            return web.Response(status=404, text="This server is not set up for that forge.\n")
        if (request.content_length or 0) > BODY_LIMIT:
            return web.Response(status=413, text="A delivery may be 25 MB at most.\n")
        try:
            await intake.accept(read(request.headers, await request.read()))
        except BadSignature as error:
            return web.Response(status=401, text=f"{error}\n")
        except Malformed as error:
            return web.Response(status=400, text=f"{error}\n")
        except Unavailable:
            return web.Response(status=503, text="The delivery could not be stored.\n")
        return web.Response(status=202)

    return [web.post("/webhooks/{forge}", receive)]
