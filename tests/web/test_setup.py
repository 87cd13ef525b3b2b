"""From no credentials to a repaired pull request."""

import json
import re

import pytest
from yarl import URL

from kraftbot.service.credentials import StoredApp, store_app, with_stored_app
from kraftbot.service.settings import BadSettings, Settings
from tests.web.visitor import CHECK, describe, visit


async def create_app(bot, link, **form):
    """The address that GitHub sends the browser back to."""
    action, manifest = await describe(link, address=bot.url, server=bot.github.url, **form)
    return (await visit(action, "POST", data={"manifest": manifest})).headers["Location"]


enterprise = pytest.mark.parametrize("standin", [{"enterprise": True}], indirect=True)


@enterprise
async def test_set_up_leads_to_a_repair_with_no_restart_and_outlasts_one(idle_bot, link, capsys):
    bot = idle_bot
    back = await create_app(bot, link, organisation="acme")
    done = await visit(back)
    assert f'href="{bot.github.url}/apps/acme-bot/installations/new"' in done.text
    assert bot.github.webhook_url == f"{bot.url}/webhooks/github"
    modes = {path.name: path.stat().st_mode & 0o777 for path in bot.home.glob("github-app.*")}
    assert modes == {"github-app.json": 0o600, "github-app.pem": 0o600}

    repo = await bot.repo(CHECK)
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    assert (await pull.read("a.txt"), pull.check_state) == (b"good\n", "success")
    assert pull.check.details_url.startswith(f"{bot.url}/items/")
    assert [(await visit(url)).status for url in (link, back)] == [404, 404]
    assert bot.github.deliveries.secret not in done.text + capsys.readouterr().out

    await bot.restart()
    assert "/setup" not in capsys.readouterr().out
    await pull.push({"a.txt": "BAD again\n"})
    await bot.settle()
    assert await pull.read("a.txt") == b"good again\n"


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ({}, "https://github.com/settings/apps/new"),
        ({"organisation": "acme"}, "https://github.com/organizations/acme/settings/apps/new"),
        ({"server": "https://git.example.com/"}, "https://git.example.com/settings/apps/new"),
    ],
    ids=["personal", "organisation", "enterprise-server"],
)
async def test_where_the_manifest_goes(idle_bot, link, form, expected):
    action, manifest = await describe(link, address="https://bot.example.com/", **form)
    assert str(URL(action).with_query(None)) == expected
    manifest = json.loads(manifest)
    assert manifest["hook_attributes"] == {"url": "https://bot.example.com/webhooks/github"}
    assert manifest["redirect_url"] == f"{idle_bot.url}/setup/done"
    assert manifest["default_permissions"]["checks"] == "write"


async def test_a_bad_form_is_explained(link):
    good = {"name": "bot", "address": "https://bot.example.com"}
    for bad, said in [
        ({"address": ""}, "The public address must"),
        ({"address": "http://localhost:8080"}, "Start a tunnel"),
        ({"server": "javascript:alert(1)"}, "Enterprise Server"),
        ({"organisation": "../x"}, "Give the organisation"),
        ({"name": "x" * 35}, "at most 34"),
    ]:
        page = await visit(link, "POST", data=good | bad)
        assert page.status == 422
        assert said in re.search(r'role="alert">(.*)', page.text)[1]


@enterprise
async def test_only_the_link_and_its_own_state_get_through(idle_bot, link):
    for method in ("GET", "POST"):
        for key in ("", "wrong", "é"):
            assert (await visit(URL(link).with_query(key=key), method)).status == 403
    back = URL(await create_app(idle_bot, link))
    assert (await visit(back.update_query(state="another"))).status == 403
    assert (await visit(back.update_query(code="another"))).status == 400
    assert not list(idle_bot.home.glob("github-app.*"))
    assert (await visit(back)).status == 200


async def test_a_server_with_credentials_has_no_set_up(bot):
    assert (await visit(f"{bot.url}/setup")).status == 404


def test_the_environment_wins_over_what_set_up_stored(tmp_path):
    stored = {
        "github_api_url": "https://a",
        "github_webhook_secret": "s",
        "public_url": "https://b",
    }
    store_app(Settings(home=tmp_path), StoredApp(github_app_id="1", **stored), "a key")

    moved = with_stored_app(Settings(home=tmp_path, public_url="https://c"))
    assert (moved.github_app_id, moved.public_url) == ("1", "https://c")
    another = with_stored_app(Settings(home=tmp_path, github_app_id="2"))
    assert (another.github_app_id, another.github_webhook_secret) == ("2", None)

    (tmp_path / "github-app.json").write_text("{")
    with pytest.raises(BadSettings, match="damaged"):
        with_stored_app(Settings(home=tmp_path))
