"""What a request asks for: an item, a number, a page of a list."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from aiohttp import web
from yarl import URL

from kraftbot.engine.item import Item
from kraftbot.errors import NotFound
from kraftbot.service.context import Context
from kraftbot.store import items

T = TypeVar("T")
PAGE_SIZE = 50
_MOST_DIGITS = 12


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    number: int
    has_next: bool
    url: URL
    parameter: str
    """The query's name for this list's page, since one address may show several lists."""

    def link(self, number: int) -> URL:
        return self.url.update_query({self.parameter: number}).with_fragment(self.parameter)


async def item_of(context: Context, request: web.Request) -> Item:
    if item := await context.db.read(items.load, request.match_info["key"]):
        return item
    raise NotFound("There is no such item. One whose pull request closed long ago is deleted.")


def number_of(request: web.Request, name: str) -> int | None:
    text = request.query.get(name, "")
    return int(text) if text.isdecimal() and len(text) <= _MOST_DIGITS else None


def page_of(request: web.Request, name: str, rows: Sequence[T], size: int = PAGE_SIZE) -> Page[T]:
    last = max(1, math.ceil(len(rows) / size))
    number = min(number_of(request, name) or 1, last)
    shown = rows[(number - 1) * size : number * size]
    return Page(shown, number, number < last, request.rel_url, name)
