"""An item's page."""

import asyncio

from aiohttp import web

from kraftbot.conversation import advice
from kraftbot.conversation.findings import gravest_first
from kraftbot.engine.history import sentence
from kraftbot.service.context import Context
from kraftbot.store import items, queue
from kraftbot.web import pages
from kraftbot.web.dashboard import repairs, story
from kraftbot.web.dashboard.asked import item_of, page_of
from kraftbot.web.dashboard.excerpts import read_tail

_LIVE_TAIL = 8 * 1024
_LIVE_LOGS = 6
_ROWS = 20


async def show(context: Context, request: web.Request) -> web.Response:
    item = await item_of(context, request)
    events = await context.db.read(items.history, item.key)
    runs = await asyncio.to_thread(story.runs, item, events)
    live = [run for run in runs if run.status == "running"][:_LIVE_LOGS]
    open_first = sorted(gravest_first(item.findings.values()), key=lambda each: not each.is_open)
    return await pages.page(
        "item.html",
        item=item,
        headline=advice.title(item),
        next_step=advice.next_step(item),
        delays=await context.db.read(queue.delays, item.key),
        chain=story.chain(item),
        loops=story.loops(item),
        diffs=await repairs.previews(context, item),
        live=[
            (run, await read_tail(context.blobs, run.session, _LIVE_TAIL, growing=True))
            for run in live
        ],
        findings=page_of(request, "findings", open_first),
        open_count=sum(each.is_open for each in open_first),
        runs=page_of(request, "tasks", runs[::-1], _ROWS),
        events=page_of(request, "history", events[::-1], _ROWS),
        sentence=sentence,
        spenders={task: used for task, used in item.spent.items() if used.tokens or used.cost_usd},
    )
