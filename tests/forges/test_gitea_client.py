"""Gitea's settings and its failures, which need no Gitea."""

import pytest
from aiohttp import web

from kraftbot.engine.pulls import Repo
from kraftbot.errors import NotFound, Refused, Unauthorized, Unavailable
from kraftbot.forges.gitea import Gitea
from kraftbot.redaction import redact
from kraftbot.service.forges import connect
from kraftbot.service.settings import BadSettings, Settings

REPO = Repo(forge="gitea", id=1, name="acme/shop")
TOKEN = "a-token-of-the-tests"


@pytest.fixture
async def answering(aiohttp_server):
    """Gives the API of a server that has one answer to everything, and the requests that it got."""
    forges, requests = [], []

    async def start(**answer):
        async def handle(request):
            requests.append(request)
            return web.Response(**answer)

        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handle)
        forges.append(Gitea(str((await aiohttp_server(app)).make_url("/git/")), TOKEN))
        return forges[-1].api(REPO), requests

    yield start
    for forge in forges:
        await forge.close()


@pytest.mark.parametrize(
    ("answer", "error", "tries"),
    [
        pytest.param({"status": 502}, Unavailable, 3, id="down"),
        pytest.param({"status": 429, "headers": {"Retry-After": "9"}}, Unavailable, 1, id="busy"),
        pytest.param({"text": "<html>"}, Unavailable, 1, id="a-proxys-page"),
        pytest.param({"text": "{}"}, Unavailable, 1, id="not-a-pull-request"),
        pytest.param({"status": 404, "text": "<html>"}, NotFound, 1, id="gone"),
        pytest.param({"status": 401, "text": '{"message": "no"}'}, Unauthorized, 1, id="bad-token"),
    ],
)
async def test_what_a_failed_read_means(answering, answer, error, tries):
    api, requests = await answering(**answer)
    with pytest.raises(error):
        await api.pull(1)
    assert [str(one.rel_url) for one in requests] == ["/git/api/v1/repos/acme/shop/pulls/1"] * tries


async def test_a_write_is_sent_once(answering):
    api, requests = await answering(status=502)
    with pytest.raises(Unavailable):
        await api.comment(1, "Hello")
    assert len(requests) == 1


async def test_the_token_goes_to_no_other_server(answering, aiohttp_server):
    other = (await aiohttp_server(web.Application())).make_url("/")
    api, _ = await answering(status=301, headers={"Location": str(other)})
    with pytest.raises(Refused, match="301"):
        await api.pull(1)
    assert (await api.remote(f"{other}acme/shop.git")).authorization is None


async def test_the_token_is_masked_as_git_sends_it():
    remote = await Gitea("https://git.test", TOKEN).api(REPO).remote("https://git.test/a/b.git")
    assert redact(f"{remote.url} {remote.authorization} {TOKEN}") == (
        "https://git.test/a/b.git Basic [redacted] [redacted]"
    )


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"gitea_url": "git.test"}, "KRAFT_GITEA_URL: give the address"),
        ({"gitea_url": "https://bot:hunter2@git.test"}, "no user name, password"),
        ({"gitea_webhook_secret": None}, "KRAFT_GITEA_WEBHOOK_SECRET must be set"),
    ],
)
def test_bad_settings_are_named(wrong, said):
    right = {"gitea_url": "https://git.test", "gitea_token": TOKEN, "gitea_webhook_secret": "s"}
    with pytest.raises(BadSettings, match=said) as error:
        connect(Settings(**right | wrong))
    assert "hunter2" not in str(error.value)
