"""What happens to an API request before its handler: credentials, rate limits, permissions."""

import json
import math
import time
from collections import Counter

from aiohttp import web

from kraftbot.demo.github import auth
from kraftbot.demo.github.records import Exchange, Json, Rejected, Token, not_found
from kraftbot.demo.github.repository import Repository
from kraftbot.demo.github.rest.routing import Call, Route, found
from kraftbot.demo.github.site import Site

_QUOTA = 5000
_VERSIONS = (None, "2022-11-28")


class Dispatcher:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._used: Counter[int] = Counter()

    async def answer(self, route: Route, request: web.Request, exchange: Exchange) -> web.Response:
        call = Call(self._site, request, {}, route.status)
        try:
            call.body = _checked_body(request, exchange)
            self._admit(call, route)
            exchange.answer = await route.handler(call)
        except Rejected as refusal:
            call.status, exchange.answer = refusal.status, self._error(refusal, request)
            call.headers |= refusal.headers
        if exchange.answer is None:
            return web.Response(status=call.status, headers=call.headers)
        return web.json_response(exchange.answer, status=call.status, headers=call.headers)

    def _admit(self, call: Call, route: Route) -> None:
        authorization = call.request.headers.get("Authorization", "")
        if route.access == "jwt":
            auth.check_jwt(self._site, authorization)
        elif authorization or route.access != "anyone":
            call.token = auth.api_token(self._site, authorization)
            self._meter(call, call.token)
            if route.in_repository:
                call.repository = self._repository(call, call.token)
                auth.require(call.token, route.access)

    def _repository(self, call: Call, token: Token) -> Repository:
        name = call.request.match_info.get("name")
        site = self._site
        repo = found(site.find_repo(name) if name else site.repos.get(call.number("repository")))
        if not auth.reaches(token, repo):
            raise not_found()
        if name and name.lower() != repo.name.lower():
            moved = str(call.request.url).replace(f"/repos/{name}", f"/repositories/{repo.id}", 1)
            status = 301 if call.request.method == "GET" else 307
            raise Rejected(status, "Moved Permanently", headers={"Location": moved})
        return repo

    def _meter(self, call: Call, token: Token) -> None:
        """The quota counts down, but only a fault makes it run out."""
        self._used[token.installation] += 1
        limit = self._site.faults.limit_on(self._site.installations[token.installation])
        spent = limit if limit and not limit.secondary else None
        is_graphql = call.request.path == self._site.graphql_path
        remaining = 0 if spent else max(_QUOTA - self._used[token.installation], 1)
        call.headers |= {
            "X-RateLimit-Limit": str(_QUOTA),
            "X-RateLimit-Remaining": str(remaining),
            "X-RateLimit-Reset": str(math.ceil(spent.until if spent else time.time() + 3600)),
            "X-RateLimit-Resource": "graphql" if is_graphql else "core",
        }
        if spent:
            message = f"API rate limit exceeded for installation ID {token.installation}."
            raise Rejected(200 if is_graphql else 403, message)
        if limit:
            if limit.retry_after:
                call.headers["Retry-After"] = str(math.ceil(limit.until - time.time()))
            raise Rejected(403, "You have exceeded a secondary rate limit.")

    def _error(self, refusal: Rejected, request: web.Request) -> Json:
        if refusal.status == 200:
            return {"errors": [{"type": "RATE_LIMITED", "message": refusal.message}]}
        body: Json = {"message": refusal.message, "documentation_url": f"{self._site.url}/docs"}
        if refusal.errors:
            # Reviews list their errors as plain text, and everything else as objects.
            objects = [{"code": "custom", "message": error} for error in refusal.errors]
            body["errors"] = list(refusal.errors) if request.path.endswith("/reviews") else objects
        return body


def parse_body(raw: bytes) -> object:
    """None for no body, and the bytes themselves if they are not JSON."""
    try:
        return json.loads(raw) if raw else None
    except ValueError:
        return raw


def _checked_body(request: web.Request, exchange: Exchange) -> Json:
    if request.headers.get("X-GitHub-Api-Version") not in _VERSIONS:
        raise Rejected(400, "The API version is not supported.")
    if not isinstance(exchange.body, dict | None):
        raise Rejected(400, "Problems parsing JSON")
    return exchange.body or {}
