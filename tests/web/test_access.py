"""Who gets into the dashboard."""

import pytest

from kraftbot.service.settings import BadSettings, load_settings
from kraftbot.web import access
from tests.web.visitor import visit

TOKEN = "the-operators-own-token"
PAGES = [
    "/",
    "/items/a",
    "/items/a/commits/f",
    *(f"/items/a/logs/b{end}" for end in ("", "/more", "/text")),
]


async def test_every_page_is_closed_by_a_token_that_only_the_owner_can_read(bot):
    for path in PAGES:
        for headers in ({}, {"Authorization": "Bearer "}, {"Cookie": "kraftbot=9999999999.é"}):
            page = await visit(bot.url + path, headers=headers)
            assert (page.status, 'name="token"' in page.text) == (401, True)
    file = bot.home / "dashboard-token"
    token = file.read_text().strip()
    assert file.stat().st_mode & 0o777 == 0o600
    await bot.restart()
    assert (await visit(bot.url, params={"token": token})).status == 401
    assert (await visit(bot.url, headers={"Authorization": f"Bearer {token}"})).status == 200


async def test_a_session_lasts_until_it_expires_or_the_token_changes(idle_bot, monkeypatch):
    async def sign_in(token, **headers):
        url = f"{idle_bot.url}/?status=paused"
        return await visit(url, "POST", data={"token": token}, headers=headers)

    async def status_with(signed_in):
        cookie = signed_in.headers["Set-Cookie"].partition(";")[0]
        return (await visit(idle_bot.url, headers={"Cookie": cookie})).status

    await idle_bot.start(dashboard_token=TOKEN)
    refused = await sign_in(TOKEN + "é")
    assert (refused.status, "Set-Cookie" in refused.headers) == (401, False)

    signed_in = await sign_in(TOKEN, Origin="https://bot.example.com")
    assert (signed_in.status, signed_in.headers["Location"]) == (303, "/?status=paused")
    cookie = signed_in.headers["Set-Cookie"]
    assert {"HttpOnly", "SameSite=Lax", "Secure"} <= set(cookie.split("; "))
    assert TOKEN not in cookie
    assert await status_with(signed_in) == 200

    with monkeypatch.context() as patch:
        patch.setattr(access, "SESSION_SECONDS", -1)
        assert await status_with(await sign_in(TOKEN)) == 401
    await idle_bot.restart(dashboard_token=TOKEN.upper())
    assert await status_with(signed_in) == 401


def test_a_short_token_is_refused(monkeypatch):
    monkeypatch.setenv("KRAFT_DASHBOARD_TOKEN", "short")
    with pytest.raises(BadSettings, match="KRAFT_DASHBOARD_TOKEN"):
        load_settings()
