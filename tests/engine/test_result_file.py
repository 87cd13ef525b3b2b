import json

import pytest

from kraftbot.engine.result_file import read_outcome
from tests.support.chains import finding
from tests.support.engine import said


@pytest.mark.parametrize(
    ("data", "code", "required", "status"),
    [
        (b'{"status": "needs_context"}', 3, False, "needs_context"),
        (b'\xef\xbb\xbf{"status": "done"}\r\n', 1, True, "done"),
        (None, 0, False, "done"),
        (b" \n", 0, False, "done"),
        (None, 0, True, "failed"),
        (b"", 1, False, "failed"),
        (b'{"status": "paused"}', 0, False, "failed"),
        (b'{"status": ["done"]}', 0, False, "failed"),
        (b'["done"]', 0, False, "failed"),
        (b'{"status": "done", "concerns": "caf\xe9"}', 0, False, "failed"),
        (b'{"status": "done", "unknown": "caf\xe9"}', 0, False, "failed"),
        ('{"status": "done"}'.encode("utf-16"), 0, False, "failed"),
        (b'{"status": "done", "x": ' + b"[" * 100_000, 0, False, "failed"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_the_status(data, code, required, status):
    assert read_outcome(data, code, required=required).status == status


def test_nothing_else_is_read_from_an_invalid_file():
    written = {"status": "ok", "findings": [finding()], "cost_usd": 1, "verdict": "approve"}
    outcome = read_outcome(json.dumps(written).encode(), 0)
    assert (outcome.findings, outcome.usage.cost_usd, outcome.verdict) == ((), None, "")
    assert "has the status 'ok'" in outcome.why


@pytest.mark.parametrize(
    ("optional", "file", "line"),
    [
        ({"file": "./src/a.py", "line": "12"}, "src/a.py", 12),
        ({"file": 3, "line": "twelve", "same_as": []}, None, None),
        ({"line": True}, None, None),
        ({"file": None, "line": -1}, None, None),
    ],
)
def test_a_wrongly_typed_optional_field_costs_a_finding_nothing(optional, file, line):
    (kept,) = said(findings=[finding() | optional]).findings
    assert (kept.file, kept.line) == (file, line)


@pytest.mark.parametrize(
    ("findings", "dropped"),
    [
        (None, 0),
        ("none", 1),
        ({}, 1),
        ([finding(message=" "), finding(severity="high"), 3, finding()], 3),
    ],
)
def test_dropped_entries_are_counted(findings, dropped):
    assert said(findings=findings).dropped == dropped


@pytest.mark.parametrize(
    ("written", "cost", "tokens"),
    [
        ({}, None, 0),
        ({"total_cost_usd": 2, "usage": {"input_tokens": 5, "cost_usd": 9}}, 2, 5),
        ({"cost_usd": 0, "total_cost_usd": 2}, 0, 0),
        ({"cost_usd": -5, "usage": {"input_tokens": -9, "output_tokens": 1}}, None, 1),
        ({"cost_usd": float("nan"), "usage": "lots"}, None, 0),
    ],
)
def test_usage(written, cost, tokens):
    usage = said(**written).usage
    assert (usage.cost_usd, usage.tokens) == (cost, tokens)


def test_half_an_emoji_costs_only_itself():
    assert said(concerns="\ud83d cut, 😀 and \\ud83d").concerns == "\ufffd cut, 😀 and \\ud83d"


def test_any_other_suggested_action_is_ignored():
    assert said("failed", suggested_action={"action": "merge"}).suggestion is None
