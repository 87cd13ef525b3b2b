"""Asking the server for a page."""

import html
import re
from dataclasses import dataclass

import aiohttp

from kraftbot.service.credentials import dashboard_token
from tests.support.chains import LINT, MEND, node

CHECK = node("check", LINT, repair=MEND)


@dataclass
class Seen:
    status: int
    text: str
    headers: dict


async def visit(url, method="GET", **options):
    async with aiohttp.request(method, url, **{"allow_redirects": False, **options}) as response:
        return Seen(response.status, await response.text(), response.headers)


async def as_operator(bot, path):
    bearer = {"Authorization": f"Bearer {dashboard_token(bot.settings)}"}
    return await visit(bot.url + path, headers=bearer)


async def describe(link, **form):
    """Fill in set-up's first page. Gives where the next one's form goes, and its manifest."""
    page = await visit(link, "POST", data={"name": "acme-bot", **form})
    found = re.search(r'action="(.*?)".*name="manifest" value="(.*?)"', page.text, re.DOTALL)
    return map(html.unescape, found.groups())
