"""/healthz and /metrics, which are open to anyone."""

from aiohttp import web

from kraftbot.errors import Unavailable
from kraftbot.service.metrics import CONTENT_TYPE, Metrics
from kraftbot.service.service import Service
from kraftbot.store import tallies

_NO_DATABASE = {"status": "the database is unavailable"}


def routes(service: Service) -> list[web.RouteDef]:
    db = service.context.db
    metrics = Metrics(db, service.context.forges)
    service.worker.observers.append(metrics.observe)

    async def health(request: web.Request) -> web.Response:
        try:
            await db.read(tallies.read, "")
        except Unavailable:
            return web.json_response(_NO_DATABASE, status=503)
        return web.json_response({"status": "ok"})

    async def scrape(request: web.Request) -> web.Response:
        try:
            return web.Response(body=await metrics.render(), headers={"Content-Type": CONTENT_TYPE})
        except Unavailable:
            return web.json_response(_NO_DATABASE, status=503)

    return [web.get("/healthz", health), web.get("/metrics", scrape)]
