"""The front page: what waits for a person, and then everything else."""

from typing import get_args

from aiohttp import web

from kraftbot.engine.item import ItemStatus
from kraftbot.service.context import Context
from kraftbot.store import items
from kraftbot.web import pages
from kraftbot.web.dashboard.asked import PAGE_SIZE, Page, number_of

_STATUSES = get_args(ItemStatus)
_LONGEST_SEARCH = 200


async def show(context: Context, request: web.Request) -> web.Response:
    status = next((each for each in _STATUSES if each == request.query.get("status")), None)
    search = request.query.get("q", "").replace("\0", "").strip()[:_LONGEST_SEARCH]
    number = number_of(request, "page") or 1
    # One more than is shown tells whether there is a next page, without counting the matches.
    rows = await context.db.read(
        items.listing,
        status=status,
        search=search,
        limit=PAGE_SIZE + 1,
        offset=(number - 1) * PAGE_SIZE,
    )
    return await pages.page(
        "listing.html",
        page=Page(rows[:PAGE_SIZE], number, len(rows) > PAGE_SIZE, request.rel_url, "page"),
        counts=await context.db.read(items.counts),
        chosen=status,
        search=search,
        is_set_up=bool(context.forges),
    )
