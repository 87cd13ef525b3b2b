"""The dashboard's door: the operator's token, or a cookie that was signed with it."""

import hmac
import time

from aiohttp import web
from aiohttp.typedefs import Handler

from kraftbot.web import pages

COOKIE = "kraftbot"
SESSION_SECONDS = 7 * 86_400


def same_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))


class Door:
    """It remembers nothing, so every replica admits a session, and a new token ends them all."""

    def __init__(self, token: str) -> None:
        self._token = token

    def routes(self, handlers: dict[str, Handler]) -> list[web.RouteDef]:
        # The form is shown and posted at the page's own address, so no redirect can be forged.
        return [
            *(web.get(path, self._guarded(handler)) for path, handler in handlers.items()),
            *(web.post(path, self._sign_in) for path in handlers),
            web.post("/sign-out", self._sign_out),
        ]

    def _guarded(self, handler: Handler) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            return await handler(request) if self._admits(request) else await _ask(wrong=False)

        return guarded

    def _admits(self, request: web.Request) -> bool:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and same_secret(token, self._token):
            return True
        cookie = request.cookies.get(COOKIE, "")
        until = cookie.partition(".")[0]
        return same_secret(cookie, self._session(until)) and time.time() < int(until)

    def _session(self, until: str) -> str:
        message = f"session until {until}".encode(errors="replace")
        return f"{until}.{hmac.new(self._token.encode(), message, 'sha256').hexdigest()}"

    async def _sign_in(self, request: web.Request) -> web.Response:
        if not same_secret((await pages.form_of(request)).get("token", ""), self._token):
            return await _ask(wrong=True)
        response = _see(str(request.rel_url))
        response.set_cookie(
            COOKIE,
            self._session(str(int(time.time()) + SESSION_SECONDS)),
            max_age=SESSION_SECONDS,
            httponly=True,
            # Not Strict, or the check run's link would always meet the form.
            samesite="Lax",
            secure=pages.browser_origin(request).startswith("https:"),
        )
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        response = _see("/")
        response.del_cookie(COOKIE)
        return response


def _see(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})


async def _ask(*, wrong: bool) -> web.Response:
    response = await pages.page("sign_in.html", status=401, wrong=wrong)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
