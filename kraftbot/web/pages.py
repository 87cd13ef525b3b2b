"""Answering with a page. All that a page shows is untrusted text."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aiohttp import web

_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; form-action {}"
)
_FORM_LIMIT = 16 * 1024


def headers(form_action: str = "'self'") -> dict[str, str]:
    return {
        "Content-Security-Policy": _POLICY.format(form_action),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }


async def page(template: str, /, *, status: int = 200, **values: Any) -> web.Response:
    body = await asyncio.to_thread(_render, template, values)
    return web.Response(
        body=body, status=status, content_type="text/html", charset="utf-8", headers=headers()
    )


async def notice(status: int, title: str, text: str) -> web.Response:
    return await page("notice.html", status=status, title=title, text=text)


async def form_of(request: web.Request) -> Mapping[str, str]:
    if request.content_type != "application/x-www-form-urlencoded":
        return {}
    try:
        # The application's own limit is meant for deliveries.
        form = await request.clone(client_max_size=_FORM_LIMIT).post()
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="The form could not be decoded.\n") from None
    return {name: str(value).strip() for name, value in form.items()}


def browser_origin(request: web.Request) -> str:
    """Where the browser that posted a form thinks it is, which behind a proxy is not here."""
    origin = request.headers.get("Origin", "")
    return origin if origin.startswith("http") else f"{request.scheme}://{request.host}"


def static_routes() -> list[web.AbstractRouteDef]:
    return [web.static("/static", Path(__file__).with_name("static"))]


def _render(template: str, values: Mapping[str, Any]) -> bytes:
    # Imported here because many servers never show a page.
    from kraftbot.web.templating import environment

    return environment().get_template(template).render(values).encode(errors="replace")
