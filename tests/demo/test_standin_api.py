import json
from pathlib import Path

import aiohttp
import pytest
from gidgethub.apps import get_jwt
from yarl import URL

from kraftbot.demo.github.deliveries import Delivery
from kraftbot.demo.github.records import Exchange
from kraftbot.forges.github.manifest import load_manifest
from tests.support.github_descriptions import check_delivery, check_exchange


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def jwt(standin, **options):
    settings = standin.environment
    key = Path(settings["KRAFT_GITHUB_PRIVATE_KEY_FILE"]).read_text()
    return bearer(get_jwt(app_id=settings["KRAFT_GITHUB_APP_ID"], private_key=key, **options))


@pytest.mark.parametrize("standin", [{}, {"enterprise": True}], indirect=True)
@pytest.mark.parametrize(("page", "owner"), [("", "maya"), ("/organizations/acme", "acme")])
async def test_the_manifest_flow(standin, http, page, owner):
    repo = await standin.create_repo(f"{owner}/shop", installed=False)
    hook = "http://127.0.0.1/webhooks/github"
    manifest = load_manifest() | {
        "name": "My Bot",
        "url": "http://127.0.0.1/",
        "redirect_url": "http://127.0.0.1/setup/done",
        "hook_attributes": {"url": hook},
    }
    form, url = {"manifest": json.dumps(manifest)}, f"{standin.url}{page}/settings/apps/new?state=s"
    back = URL((await http.post(url, data=form, allow_redirects=False)).headers["Location"])
    assert (back.path, back.query["state"]) == ("/setup/done", "s")

    conversion = f"{standin.api_url}/app-manifests/{back.query['code']}/conversions"
    app = await (await http.post(conversion)).json()
    assert (app["slug"], app["owner"]["login"]) == ("my-bot", owner)
    assert (await http.post(conversion)).status == 404

    await http.get(f"{app['html_url']}/installations/new")
    headers = bearer(get_jwt(app_id=str(app["id"]), private_key=app["pem"]))
    config = await http.get(f"{standin.api_url}/app/hook/config", headers=headers)
    installed = await http.get(f"{standin.api_url}/app/installations", headers=headers)
    assert (await config.json())["url"] == hook
    assert [one["id"] for one in await installed.json()] == [repo.installation]


@pytest.mark.parametrize(("expiration", "status"), [(600, 200), (30, 401), (3600, 401)])
async def test_a_jwt_must_be_current_and_short(standin, http, expiration, status):
    answer = await http.get(f"{standin.api_url}/app", headers=jwt(standin, expiration=expiration))
    assert answer.status == status


async def test_a_token_reaches_only_what_it_was_narrowed_to(standin, http):
    repo, _ = await standin.create_repo("acme/one"), await standin.create_repo("acme/two")
    mint = f"{standin.api_url}/app/installations/{repo.installation}/access_tokens"
    more = await http.post(mint, json={"permissions": {"workflows": "write"}}, headers=jwt(standin))
    assert more.status == 422
    narrow = {"repository_ids": [repo.id], "permissions": {"pull_requests": "read"}}
    token = await (await http.post(mint, json=narrow, headers=jwt(standin))).json()
    await repo.rename("acme/uno")

    async def get(path):
        return await http.get(standin.api_url + path, headers=bearer(token["token"]))

    paths = ["/repos/acme/one/pulls", "/repos/acme/two/pulls", "/repos/acme/uno/actions/runs"]
    assert [(await get(path)).status for path in paths] == [200, 404, 403]
    listed = await (await get("/installation/repositories")).json()
    assert [one["full_name"] for one in listed["repositories"]] == ["acme/uno"]


def exchange(request, body=None, *, query=None, status=404, answer=None):
    method, path = request.split()
    return Exchange(method, path, query or {}, {}, body=body, status=status, answer=answer or {})


VIEWER = {"query": "{ viewer { login } }"}


@pytest.mark.parametrize(
    ("strayed", "words"),
    [
        (exchange("GET /repos/a/b/pullz"), "no such operation"),
        (exchange("GET /repos/a/b/pulls", query={"status": "open"}), "unknown parameter"),
        (exchange("GET /repositories/1/pulls", query={"state": "merged"}), "is not one of"),
        (exchange("POST /repos/a/b/issues/1/comments", {}), "'body' is a required"),
        (exchange("PUT /repos/a/b/pulls/1/merge", {"head": "abc"}), "unknown field head"),
        (exchange("GET /repos/a/b/pulls/1", status=200), "is a required"),
        (exchange("GET /repos/a/b/pulls/1", status=201), "never answers"),
        (exchange("POST /graphql", {"query": "{ viewer { nick } }"}), "Cannot query field"),
        (exchange("POST /graphql", VIEWER, answer={"data": {"viewer": {}}}), "non-nullable"),
    ],
    ids=str,
)
def test_straying_from_the_descriptions_is_noticed(standin, strayed, words):
    assert words in "\n".join(check_exchange(strayed))


def test_a_thin_delivery_is_noticed(standin):
    assert "is a required" in next(check_delivery(Delivery("guid", "push", {"ref": "main"})))
