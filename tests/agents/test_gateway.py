import asyncio
import contextlib
import json
import time

import pytest
from aiohttp import web

from kraftbot.chain.harnesses import Price
from kraftbot.engine.outcomes import Usage
from kraftbot.tasks.agents.access import Access
from kraftbot.tasks.agents.gateway import Gateway
from tests.agents.model import CACHED, OUTPUT, PROMPT, TOKENS, Refuse
from tests.agents.rig import KEY

ROUTES = {
    "anthropic": "/v1/messages",
    "openai": "/v1/responses",
    "gemini": "/v1beta/models/m:streamGenerateContent?alt=sse",
}


class Meter:
    used, tokens = Usage(), 10**6

    async def record(self, used):
        self.used = used

    async def exhausted(self):
        return "the token budget" if self.used.tokens >= self.tokens else None


class Task:
    """The sandbox's side of a gateway."""

    def __init__(self, gateway, meter, client, route):
        self.gateway, self.meter, self.client, self.route = gateway, meter, client, route
        self.token = gateway.token

    async def ask(self, path=None, method="POST", headers=None, **body):
        headers = {"x-api-key": self.token, **(headers or {})}
        body = {"model": "m", **body}
        return await self.client.request(method, path or self.route, json=body, headers=headers)

    async def status(self, *args, **keys):
        answer = await self.ask(*args, **keys)
        await answer.read()
        return answer.status


@pytest.fixture
async def open_task(model, aiohttp_raw_server, aiohttp_client):
    async def open_task(provider="anthropic", url=None, prices=None, network=False):
        url = (url or model.url) + ("/v1" if provider == "openai" else "")
        access, meter = Access(provider, "THE_KEY", "THE_URL", KEY, url), Meter()
        gateway = Gateway(access, meter, prices or {}, network=network)
        await open_task.exits.enter_async_context(gateway.serving())
        client = await aiohttp_client(await aiohttp_raw_server(gateway.handle))
        return Task(gateway, meter, client, ROUTES[provider])

    async with contextlib.AsyncExitStack() as open_task.exits:
        yield open_task


@pytest.fixture
def provider_that(aiohttp_raw_server):
    async def serve(handler):
        return str((await aiohttp_raw_server(handler)).make_url("")).rstrip("/")

    return serve


@pytest.mark.parametrize(
    ("provider", "header", "value"),
    [
        ("anthropic", "x-api-key", KEY),
        ("openai", "authorization", f"Bearer {KEY}"),
        ("gemini", "x-goog-api-key", KEY),
    ],
)
async def test_the_token_is_swapped_for_the_key_and_the_answer_is_metered(
    open_task, model, provider, header, value
):
    task = await open_task(provider, prices={"m*": Price(input=10, output=100, cache_read=1)})
    answer = await task.ask(headers={"OpenAI-Project": "another"})

    assert "Done." in await answer.text()
    (request,) = model.requests
    assert (request.path, request.headers[header]) == (ROUTES[provider], value)
    assert task.token not in str(request.headers)
    assert "OpenAI-Project" not in request.headers
    assert task.meter.used == Usage(
        input_tokens=PROMPT - CACHED,
        cache_read_input_tokens=CACHED,
        output_tokens=OUTPUT,
        cost_usd=0.0096,
    )


async def test_the_token_is_for_this_task_and_inference_alone(open_task, model):
    task, other = await open_task(), await open_task()

    assert await task.status(headers={"x-api-key": other.token}) == 401
    assert await task.status("/v1/files") == 403
    assert await task.status("/v1/messages/batches") == 403
    assert await task.status("/v1/responses") == 403
    assert await task.status(method="DELETE") == 403
    assert await task.status(tools=[{"type": "web_search_20250305"}]) == 400
    await open_task.exits.aclose()
    assert await task.status() == 401
    assert await task.status(headers={"x-api-key": ""}) == 401
    assert model.requests == []


async def test_a_task_with_network_may_use_the_providers_tools(open_task):
    task = await open_task(network=True)

    assert await task.status(tools=[{"type": "web_search_20250305"}]) == 200


async def test_a_request_may_be_as_large_as_a_long_conversation(open_task):
    task = await open_task()

    assert await task.status(system="x" * 3_000_000) == 200


async def test_a_spent_budget_shuts_it(open_task, model):
    task = await open_task()
    task.meter.tokens = TOKENS + 1

    assert [await task.status() for _ in range(4)] == [200, 200, 400, 400]
    assert len(model.requests) == 2
    assert task.gateway.trouble.outcome.status == "capped_out"
    assert task.meter.used.cost_usd is None


@pytest.mark.parametrize(
    ("refusal", "status", "words", "final"),
    [
        (Refuse(401), "config_error", "THE_KEY", True),
        (Refuse(400, "API key not valid."), "config_error", "THE_KEY", True),
        (Refuse(429, "insufficient_quota"), "config_error", "no credit", True),
        (Refuse(403), "config_error", "may not use 'm'", False),
        (Refuse(404), "config_error", "THE_URL", False),
        (Refuse(307, headers={"Location": "/elsewhere"}), "config_error", "THE_URL", False),
        (Refuse(529, headers={"Retry-After": "90"}), "rate_limited", "529", True),
    ],
)
async def test_what_a_refusal_means(open_task, model, refusal, status, words, final):
    model.script = lambda request: refusal
    task = await open_task()
    await task.status()

    outcome = task.gateway.trouble.outcome
    assert (outcome.status, task.gateway.shut.is_set()) == (status, final)
    assert words in outcome.why
    assert len(model.requests) == 1
    if status == "rate_limited":
        assert outcome.retry_at == pytest.approx(time.time() + 90, abs=10)


async def test_a_short_rate_limit_costs_the_session_nothing(open_task, model):
    busy = Refuse(429, headers={"Retry-After": "0"})
    model.script = lambda request: busy if len(model.requests) < 3 else None
    task = await open_task()

    assert await task.status() == 200
    assert task.gateway.trouble is None


@pytest.mark.parametrize("status", [200, 400, 401])
async def test_the_key_never_comes_back(open_task, provider_that, status):
    async def echo(request):
        response = web.StreamResponse(status=status, headers={"X-Seen": KEY})
        await response.prepare(request)
        await response.write(f'{{"seen": "{KEY[:9]}'.encode())
        await asyncio.sleep(0.01)
        await response.write(f'{KEY[9:]}"}}'.encode())
        return response

    answer = await (await open_task(url=await provider_that(echo))).ask()

    said = await answer.text()
    assert KEY[:9] not in f"{said} {answer.headers}"
    assert ("[redacted]" in said) == (status != 401)


def streaming(*parts):
    """A provider that sends each object, and waits for each event."""

    async def stream(request):
        stream.body = await request.json()
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for part in parts:
            if isinstance(part, asyncio.Event):
                await part.wait()
            else:
                await response.write(f"data: {json.dumps(part)}\n\n".encode())
        return response

    return stream


async def test_hanging_up_before_the_count_saves_no_tokens(open_task, provider_that):
    hung_up = asyncio.Event()
    usage = {"usage": {"prompt_tokens": 700, "completion_tokens": 7}}
    provider = streaming({"choices": []}, hung_up, {"choices": []}, usage)
    task = await open_task("openai", await provider_that(provider))

    answer = await task.ask("/v1/chat/completions", stream=True)
    assert b"choices" in await answer.content.readline()
    answer.close()
    await asyncio.sleep(0.05)
    hung_up.set()
    await open_task.exits.aclose()

    assert provider.body["stream_options"] == {"include_usage": True}
    assert task.meter.used == Usage(input_tokens=700, output_tokens=7)


async def test_an_answer_that_breaks_off_counts_tokens_but_no_cost(open_task, provider_that):
    provider = streaming({"type": "error", "error": {"type": "overloaded_error"}})
    prices = {"*": Price(input=1, output=1)}
    task = await open_task(url=await provider_that(provider), prices=prices)
    await task.status(system="x" * 4000)

    assert task.gateway.trouble.outcome.status == "rate_limited"
    assert not task.gateway.shut.is_set()
    assert task.meter.used.tokens > 1000
    assert task.meter.used.cost_usd is None


async def test_a_question_is_charged_even_if_the_task_ends_before_its_answer(
    open_task, provider_that
):
    asked = asyncio.Event()

    async def silent(request):
        asked.set()
        await asyncio.sleep(2)

    task = await open_task(url=await provider_that(silent))
    asking = asyncio.create_task(task.status(system="x" * 4_000))
    await asked.wait()
    await open_task.exits.__aexit__(asyncio.CancelledError, asyncio.CancelledError(), None)
    await asyncio.gather(asking, return_exceptions=True)
    assert task.meter.used.tokens >= 1_000


async def test_a_compaction_is_counted(open_task, provider_that):
    last = {"input_tokens": 30, "output_tokens": 3}

    async def compacts(request):
        return web.json_response({"usage": last | {"iterations": [{"input_tokens": 9_000}, last]}})

    task = await open_task(url=await provider_that(compacts))
    assert (await task.status(), task.meter.used.tokens) == (200, 9_033)


@pytest.mark.parametrize(
    "body",
    [
        {"web_search_options": {"url": "data:"}},
        {"input": [{"file": {"file_data": "https://example.com/a"}}]},
        {"models": ["m:online"]},
        {"previous_response_id": "r"},
        {"input": [{"type": "item_reference", "id": "i"}]},
    ],
)
async def test_roundabout_ways_to_reach_out_are_refused(open_task, body):
    assert await (await open_task("openai")).status(**body) == 400
