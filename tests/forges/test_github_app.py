import asyncio
import time

import pytest

from kraftbot import redaction
from kraftbot.errors import NotFound, Refused, Unauthorized, Unavailable
from kraftbot.forges.github import GitHub, credentials
from kraftbot.forges.github.addresses import Addresses
from kraftbot.forges.memory import Cache
from tests.support.github_rig import connect, repo_of


def asked(standin, ending):
    return [one for one in standin.requests if one.path.endswith(ending)]


async def test_one_narrow_token_serves_many_requests_at_once(github, standin):
    await asyncio.gather(*(github.api.open_pulls() for _ in range(10)))
    (mint,) = asked(standin, "access_tokens")
    assert mint.body == {"repository_ids": [github.repo.id]}
    assert {one.headers["X-GitHub-Api-Version"] for one in standin.requests} == {"2022-11-28"}


async def test_a_token_is_renewed_before_it_expires(github, standin):
    standin.token_lifetime = 120
    await github.api.open_pulls()
    await github.api.open_pulls()
    assert [one.status for one in standin.requests] == [201, 200, 201, 200]


async def test_a_dead_token_is_renewed_once_even_for_writes(github, standin):
    pull = await github.repository.open_pull({"b": "b"})
    await github.api.open_pulls()
    standin.expire_tokens()
    await asyncio.gather(*(github.api.comment(1, f"number {n}") for n in range(5)))
    assert len(asked(standin, "access_tokens")) == 2
    assert len(pull.comments) == 5


async def test_tokens_are_masked_until_they_expire(github):
    remote = await github.api.remote(github.repository.clone_url)
    assert remote.url == github.repository.clone_url
    assert redaction.redact(remote.authorization) == "Basic [redacted]"

    masks, later = credentials._Masks(), time.time() + 60
    masks.keep("expired-secret", until=time.time() - 1)
    masks.keep("current-secret", until=later)
    assert redaction.redact("expired-secret current-secret") == "expired-secret [redacted]"


async def test_no_token_is_given_for_another_host(github, standin):
    assert (await github.api.remote("https://example.com/acme/shop.git")).authorization is None
    assert standin.requests == []


@pytest.mark.parametrize(
    ("url", "ours"),
    [
        ("https://github.com/a/b.git", True),
        ("https://GitHub.com:443/a/b.git", True),
        ("http://github.com/a/b.git", False),
        ("https://github.com:8443/a/b.git", False),
        ("https://github.com.example.com/a/b.git", False),
        ("https://example.com\\@github.com/a/b.git", False),
        ("git@github.com:a/b.git", False),
        ("https://github.com:port/", False),
    ],
)
def test_which_addresses_are_the_forges_own(url, ours):
    assert Addresses("https://api.github.com").is_web(url) == ours


@pytest.mark.parametrize(
    ("api", "graphql", "host"),
    [
        ("https://api.github.com/", "https://api.github.com/graphql", "github.com"),
        ("https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql", "acme.ghe.com"),
        ("https://api.corp.test/api/v3", "https://api.corp.test/api/graphql", "api.corp.test"),
    ],
)
def test_addresses(api, graphql, host):
    assert Addresses(api).graphql == graphql
    assert Addresses(api).email(7, "k[bot]") == f"7+k[bot]@users.noreply.{host}"


async def test_identity_needs_no_installation_and_is_read_once(standin):
    async with connect(standin) as forge:
        identity, again = await asyncio.gather(forge.identity(), forge.identity())
    assert (identity.login, identity.handle, again) == ("kraftbot[bot]", "kraftbot", identity)
    assert identity.email.startswith(f"{standin.account('kraftbot[bot]').id}+kraftbot[bot]@users.")
    assert len(asked(standin, "/app")) == 1


@pytest.mark.parametrize(
    ("accounts", "served"),
    [((), ["acme"]), (("Friend",), ["acme", "friend"]), (("*",), ["acme", "friend", "other"])],
)
async def test_whom_it_serves(standin, accounts, served):
    repos = [await standin.create_repo(f"{owner}/x") for owner in ("acme", "friend", "other")]
    async with connect(standin, *accounts) as forge:
        assert [repo.owner for repo in repos if await forge.serves(repo_of(repo))] == served


async def test_wrong_credentials_are_refused(standin):
    for app_id, key, message in [
        (1, standin.private_key, "Bad credentials"),
        (standin.app.id, "not a key", "not an RSA private key"),
    ]:
        forge = GitHub(app_id, key, standin.api_url)
        with pytest.raises(Unauthorized, match=message):
            await forge.identity()
        await forge.close()


async def test_a_repository_taken_from_the_installation_is_not_found(github):
    api = github.api
    github.repository.installation = None
    with pytest.raises(NotFound, match="no longer installed"):
        await api.open_pulls()


async def test_a_missing_permission_is_named(github, standin):
    await github.repository.open_pull({"b": "b"})
    standin.app.permissions["pull_requests"] = "read"
    with pytest.raises(Refused, match="needs the permission pull_requests=write"):
        await github.api.comment(1, "Hello")


async def test_missed_deliveries_are_asked_for_once_and_in_order(github, standin, receiver):
    pull = await github.repository.open_pull({"b": "b"})
    await receiver.events()
    standin.faults.drop_deliveries(2)
    for number in range(110):
        await pull.comment(str(number))
    await receiver.events()
    receiver.status = 503
    await pull.comment("refused")
    await receiver.events()
    await github.forge.redeliver(since=0)
    assert [event.body for event in await receiver.events()] == ["0", "1", "refused"]

    receiver.status = 202
    await asyncio.gather(github.forge.redeliver(since=0), github.forge.redeliver(since=0))
    assert [event.body for event in await receiver.events()] == ["0", "1", "refused"]
    await github.forge.redeliver(since=0)
    assert await receiver.events() == []


async def test_one_failed_redelivery_holds_up_no_other_and_edits_are_left(
    github, standin, receiver
):
    pull = await github.repository.open_pull({"b": "b"})
    await receiver.events()
    standin.faults.drop_deliveries(3)
    await pull.edit_comment(await pull.comment("first"), "edited")
    await pull.comment("second")
    await receiver.events()
    standin.faults.fail(match="attempts")
    with pytest.raises(Unavailable):
        await github.forge.redeliver(since=0)
    await github.forge.redeliver(since=0)
    assert [event.body for event in await receiver.events()] == ["second", "first"]
    assert sum(one.path.endswith("/attempts") for one in standin.requests) == 3


@pytest.mark.parametrize(("status", "since"), [(400, 0), (413, 0), (503, 2**33)])
async def test_hopeless_and_old_deliveries_are_left(github, standin, receiver, status, since):
    receiver.status = status
    await github.repository.open_pull({"b": "b"})
    assert await receiver.events()
    await github.forge.redeliver(since)
    assert standin.writes == []


def test_a_cache_is_bounded_in_size_and_time():
    cache, brief = Cache(size=2), Cache(seconds=0)
    for key in "abac":
        cache.put(key, key)
        brief.put(key, key)
    assert [cache.get(key) for key in "abc"] == ["a", None, "c"]
    assert brief.get("c") is None
