"""The decisions that need no sandbox."""

import json

import pytest
import yaml

from kraftbot.chain.errors import ConfigError
from kraftbot.chain.harnesses import Choice
from kraftbot.chain.operator import OperatorPolicy, load_operator
from kraftbot.chain.tasks import AgentTask
from kraftbot.engine.outcomes import Usage
from kraftbot.redaction import redact
from kraftbot.sandbox.protocol import Ending, Exit
from kraftbot.tasks.agents import transcripts, verdict
from kraftbot.tasks.agents.metering import settled
from kraftbot.tasks.agents.programs import lend
from kraftbot.tasks.agents.roster import CannotRun, Roster
from kraftbot.tasks.agents.screening import objection
from kraftbot.tasks.sessions import Ran
from tests.agents.rig import KEY

ELSEWHERE = "https://example.com/?secret"


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("anthropic", {"tools": [{"type": "web_fetch_20250910"}]}),
        ("anthropic", {"tools": [{"type": "not_invented_yet"}]}),
        ("anthropic", {"mcp_servers": [{"name": "x"}]}),
        ("anthropic", {"messages": [{"content": [{"source": {"url": ELSEWHERE}}]}]}),
        ("openai", {"tools": [{"type": "mcp"}]}),
        ("openai", {"input": [{"tools": [{"type": "namespace", "tools": [{"type": "shell"}]}]}]}),
        ("openai", {"messages": [{"content": [{"image_url": {"url": ELSEWHERE}}]}]}),
        ("openai", {"web_search_options": {}}),
        ("openai", {"model": "gpt-5-search-api"}),
        ("gemini", {"tools": {"google_search": {}}}),
        ("gemini", {"tools": [{"functionDeclarations": [], "urlContext": {}}]}),
        ("gemini", {"contents": [{"parts": [{"file_data": {"file_uri": ELSEWHERE}}]}]}),
    ],
)
def test_what_reaches_out_through_the_provider_needs_network(provider, body):
    model = body.get("model", "m")
    assert "network: true" in objection(provider, body, model, network=False)
    assert objection(provider, body, model, network=True) is None


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("anthropic", {"tools": [{"name": "Get", "input_schema": {"url": {"type": "string"}}}]}),
        ("anthropic", {"messages": [{"content": [{"input": {"url": ELSEWHERE}}]}]}),
        ("openai", {"input": [{"content": [{"image_url": "data:image/png;base64,AA"}]}]}),
        ("gemini", {"contents": [{"parts": [{"functionCall": {"args": {"tools": {"a": 1}}}}]}]}),
    ],
)
def test_the_clients_own_tools_and_images_need_none(provider, body):
    assert objection(provider, body, "m", network=False) is None


def test_an_answer_that_could_not_be_metered_is_refused_even_with_network():
    assert "metered" in objection("openai", {"background": True}, "m", network=True)


def used(tokens=0, usd=None):
    return Usage(input_tokens=tokens, cost_usd=usd)


@pytest.mark.parametrize(
    ("written", "logged", "metered", "expected"),
    [
        pytest.param(used(20, 2), used(30, 3), used(10), used(20, 2), id="result-file-first"),
        pytest.param(used(), used(30, 3), used(10), used(30, 3), id="then-the-log"),
        pytest.param(used(1, 0), used(30, 3), used(10, 1), used(10, 1), id="never-below-metered"),
        pytest.param(used(), used(30), used(10), used(30), id="no-cost-is-guessed"),
    ],
)
def test_usage(written, logged, metered, expected):
    assert settled(written, logged, metered) == expected


def jobs_in(format, *events):
    return transcripts.read(format, "\n".join(["noise", *map(json.dumps, events)]).encode()).jobs


def test_a_job_that_ended_within_the_turn_was_not_abandoned():
    started = {"subtype": "task_started", "task_id": "a", "description": "serve"}
    ended, result = {"subtype": "task_notification", "task_id": "a"}, {"type": "result"}
    assert jobs_in("claude", started, ended, result) == ()
    assert jobs_in("claude", started, result, ended, result) == ("serve",)

    call = {"tool_id": "a", "parameters": {"command": "serve", "is_background": True}}
    moved = {"tool_id": "a", "output": "Command moved to background (PID: 20)."}
    assert jobs_in("gemini", call, moved, {"parameters": {"command": "kill 20"}}) == ()
    assert jobs_in("gemini", call, moved, {"parameters": {"command": "kill 2"}}) == ("serve",)


@pytest.mark.parametrize(("written", "status"), [("done", "failed"), ("needs_context",) * 2])
def test_an_abandoned_job_fails_all_but_a_question(written, status):
    ran = Ran(Exit(Ending.EXITED, 0, result=json.dumps({"status": written}).encode()), "")
    outcome = verdict.of(ran, transcripts.Transcript(jobs=("serve",)), None, asked=True)
    assert (outcome.status, outcome.abandoned_jobs) == (status, ("serve",))


def task(**keys):
    return AgentTask(id="read", kind="agent", **keys)


def program(path, text="#!/bin/sh\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def roster(tmp_path):
    def roster(*providers, **policy):
        program(tmp_path / "codex")
        keys = {f"{provider}_API_KEY": KEY for provider in providers}
        return Roster(OperatorPolicy.model_validate(policy), {"PATH": str(tmp_path), **keys})

    return roster


@pytest.mark.parametrize(
    ("providers", "keys", "words"),
    [
        ((), {}, "ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY"),
        (("GEMINI",), {"harness": "codex"}, "set OPENAI_API_KEY"),
        (("GEMINI",), {}, "harnesses.gemini.program"),
        (("OPENAI",), {"harness": "codx"}, "Did you mean 'codex'"),
        (("OPENAI",), {"profile": "deeper"}, "Did you mean 'deep'"),
    ],
)
def test_what_is_missing_is_named(roster, providers, keys, words):
    with pytest.raises(CannotRun, match=words):
        roster(*providers).agent_for(task(**keys))


def test_the_default_harness_has_a_key_and_a_cli(roster):
    both = roster("ANTHROPIC", "OPENAI", profiles={"fast": {"codex": {"model": "mine"}}})

    assert both.agent_for(task(profile="fast", effort="low")).choice == Choice(
        model="mine", effort="low"
    )
    assert [(r.harness, r.has_key, bool(r.found_at)) for r in both.readiness()] == [
        ("claude", True, False),
        ("codex", True, True),
        ("gemini", False, False),
    ]
    assert KEY not in redact(KEY) + repr(both.agent_for(task()))


def test_a_sandbox_is_lent_the_package_or_the_file_and_nothing_around_it(roster, tmp_path):
    assert lend(roster("OPENAI").agent_for(task()), None).tools == {"codex": tmp_path / "codex"}

    package = tmp_path / "node_modules/@openai/codex"
    launcher = program(package / "bin/codex.js", "#!/usr/bin/env node\n")
    agent = roster("OPENAI", harnesses={"codex": {"program": str(launcher)}}).agent_for(task())
    with pytest.raises(CannotRun, match="needs Node"):
        lend(agent, None)

    native = package / "node_modules/@openai/codex-linux-x64"
    program(native / "vendor/musl/bin/codex")
    lent = lend(agent, None)
    assert (lent.argv, lent.tools) == (("cli/vendor/musl/bin/codex",), {"cli": native})


@pytest.mark.parametrize(
    ("policy", "error"),
    [
        ({"harnesses": {"mine": {"program": "x"}}}, ":2: The harness 'mine' needs 'provider'"),
        ({"harnesses": {"codex": {"args": "-m {modl}"}}}, ":3: There is no {modl}. Did you mean"),
        ({"profiles": {"fast": {"claud": {"model": "x"}}}}, ":3: There is no harness 'claud'"),
    ],
)
def test_the_operators_mistakes_are_located(tmp_path, policy, error):
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy))
    with pytest.raises(ConfigError) as raised:
        load_operator(tmp_path)
    assert f"policy.yaml{error}" in str(raised.value)
