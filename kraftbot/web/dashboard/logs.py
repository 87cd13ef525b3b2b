"""A task's log: as a page, as the pieces that a page asks for while it grows, and as a file."""

import contextlib

from aiohttp import web

from kraftbot.errors import NotFound
from kraftbot.service.context import Context
from kraftbot.store import items
from kraftbot.web import pages
from kraftbot.web.dashboard import excerpts, story
from kraftbot.web.dashboard.asked import item_of, number_of


async def show(context: Context, request: web.Request) -> web.Response:
    item, session = await item_of(context, request), request.match_info["session"]
    runs = story.runs(item, await context.db.read(items.history, item.key))
    run = next((run for run in runs if run.session == session), None)
    if run is None:
        raise NotFound(f"{item.name} has no such log.")
    blobs, start, growing = context.blobs, number_of(request, "from"), run.status == "running"
    if start is None:
        excerpt = await excerpts.read_tail(blobs, session, excerpts.LENGTH, growing=growing)
    else:
        excerpt = await excerpts.read(blobs, session, start, growing=growing)
    earlier = max(0, excerpt.start - excerpts.LENGTH)
    return await pages.page("log.html", item=item, run=run, excerpt=excerpt, earlier=earlier)


async def more(context: Context, request: web.Request) -> web.Response:
    """Polled rather than pushed: any replica can answer, and no proxy holds it back."""
    session = request.match_info["session"]
    # Asked first, so that a log which is said to have ended is read to its end.
    growing = story.may_grow(await item_of(context, request), session)
    start = number_of(request, "from") or 0
    excerpt = await excerpts.read(context.blobs, session, start, growing=growing)
    answer = {"text": excerpt.text, "end": excerpt.end, "more": excerpt.has_more, "live": growing}
    return web.json_response(answer, headers=pages.headers())


async def download(context: Context, request: web.Request) -> web.StreamResponse:
    session = request.match_info["session"]
    growing = story.may_grow(await item_of(context, request), session)
    response = web.StreamResponse(headers=pages.headers())
    response.headers["Content-Type"] = "text/plain; charset=utf-8"
    response.headers["Content-Disposition"] = f'attachment; filename="{session}.log"'
    await response.prepare(request)
    excerpt = excerpts.Excerpt("", 0, 0, has_more=True)
    with contextlib.suppress(ConnectionError):
        while excerpt.has_more:
            excerpt = await excerpts.read(context.blobs, session, excerpt.end, growing=growing)
            await response.write(excerpt.text.encode())
    return response
