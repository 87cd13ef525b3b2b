"""The stand-in's addresses, and the log and faults that wrap the API and git."""

from collections.abc import Awaitable, Callable
from functools import partial

from aiohttp import web

from kraftbot.demo.github import pages, smart_http
from kraftbot.demo.github.records import Exchange, Rejected, not_found
from kraftbot.demo.github.rest import ROUTES, graphql
from kraftbot.demo.github.rest.dispatch import Dispatcher, parse_body
from kraftbot.demo.github.rest.routing import Call, Route
from kraftbot.demo.github.site import Site

_Answer = Callable[[web.Request, Exchange], Awaitable[web.Response]]
_NAME = "{name:[^/]+/[^/]+}"
_LARGEST_PUSH = 256 * 2**20


def application(site: Site) -> web.Application:
    app = web.Application(client_max_size=_LARGEST_PUSH)
    dispatcher = Dispatcher(site)

    def add_api(path: str, route: Route) -> None:
        answer = partial(dispatcher.answer, route)
        app.router.add_route(route.method, path, partial(_exchange, site, answer, False))

    for route in ROUTES:
        roots = (f"/repos/{_NAME}", "/repositories/{repository}") if route.in_repository else ("",)
        for root in roots:
            add_api(site.api_prefix + root + route.path, route)
    add_api(site.graphql_path, Route("POST", "/graphql", "token", 200, graphql.answer))

    git = partial(_exchange, site, partial(_answer_git, site), True)
    create_app = partial(pages.create_app, site)
    app.router.add_get(f"/{_NAME}.git/info/refs", git)
    app.router.add_post(f"/{_NAME}.git/{{service}}", git)
    app.router.add_post("/settings/apps/new", create_app)
    app.router.add_post("/organizations/{organisation}/settings/apps/new", create_app)
    app.router.add_get("/apps/{slug}/installations/new", partial(pages.install_app, site))
    app.router.add_get("/_logs/{repository}/{job}", partial(pages.stream_log, site))
    add_api(site.api_prefix + "/{path:.*}", Route("*", "", "anyone", 404, _unknown))
    return app


async def _unknown(call: Call) -> None:
    raise not_found()


async def _answer_git(site: Site, request: web.Request, exchange: Exchange) -> web.Response:
    try:
        return await smart_http.serve(site, request)
    except Rejected as refusal:
        return web.Response(status=refusal.status, text=refusal.message, headers=refusal.headers)


async def _exchange(
    site: Site, answer: _Answer, is_git: bool, request: web.Request
) -> web.Response:
    path = "/graphql" if request.path == site.graphql_path else request.path
    exchange = Exchange(
        request.method, path.removeprefix(site.api_prefix), request.query, request.headers, is_git
    )
    try:
        if not is_git:
            exchange.body = parse_body(await request.read())
        if fault := site.faults.strike("fail", str(exchange)):
            exchange.status, exchange.injected = fault.status or 500, True
            return _error_page(exchange.status)
        response = await answer(request, exchange)
        exchange.status = response.status
    except ConnectionError:
        return _error_page(400)
    except Exception:
        # So that the log shows the stand-in's own bugs.
        exchange.status = 500
        raise
    finally:
        site.requests.append(exchange)
        site.changed()
    carried_out = exchange.is_write and response.status < 300
    if carried_out and (fault := site.faults.strike("lose", str(exchange))):
        if fault.status is None and request.transport:
            request.transport.abort()
        return _error_page(fault.status or 502)
    return response


def _error_page(status: int) -> web.Response:
    return web.Response(status=status, text="<h1>Unicorn!</h1>", content_type="text/html")
