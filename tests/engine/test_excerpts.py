import re
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kraftbot.engine.excerpts import failure_finding, steady, telling_lines

LOGS = Path(__file__).with_name("logs")
CHATTER = "".join(f"working on part {n}\n" for n in range(200))


def real(name):
    return (LOGS / f"{name}.txt").read_text()


def tag(log, why="exited with 1"):
    return failure_finding("verify.main.unit", "make test", why, log).tag


TOOLS = {
    "pytest": ["FAILED tests/test_cart.py::test_total", "E       assert 4 == 3", "shop/cart.py:6"],
    "unittest": ["ERROR: test_missing", "return table[name]", "KeyError: 'tea'"],
    "node-tap": ["not ok 1 - totals", "4 !== 3", "cart.test.js:6:12"],
    "node-spec": ["✖ totals", "4 !== 3", "cart.test.js:6:12"],
    "cargo-test": ["test totals ... FAILED", "panicked at src/lib.rs:5:15", "left: 4"],
    "jest": ["● cart › totals", "Received: 4", "cart.test.js:4:19"],  # noqa: RUF001
    "vitest": ["FAIL  src/cart.test.js > cart > totals", "expected 4 to be 3", "test.js:5:19"],
    "go-test": ["--- FAIL: TestTotal", "cart_test.go:6: got 4, want 3"],
    "ruff": ["F821 Undefined name `undefined`", "shop/bad.py:4:7"],
}


@pytest.mark.parametrize("tool", TOOLS)
def test_the_failure_is_found_amid_chatter(tool):
    lines = telling_lines(CHATTER + real(tool) + CHATTER)
    assert [wanted for wanted in TOOLS[tool] if wanted not in lines] == []
    assert "working on" not in lines


@pytest.mark.parametrize("tool", TOOLS)
def test_a_real_failure_keeps_its_tag_when_its_lines_move(tool):
    moved = re.sub(r"(\.(?:py|js|ts|rs|go):|line )(\d+)", r"\g<1>1\2", real(tool))
    assert tag(moved) == tag(real(tool))


@pytest.mark.parametrize("tool", sorted(TOOLS.keys() - {"unittest", "ruff"}))
def test_another_asserted_value_is_another_failure(tool):
    assert tag(re.sub(r" 4\b", " 5", real(tool))) != tag(real(tool))


def test_an_unknown_log_gives_its_tail():
    lines = telling_lines(CHATTER).splitlines()
    assert lines[-1] == "working on part 199"
    assert "working on part 0" not in lines


def test_a_bare_complaint_comes_with_what_led_to_it():
    assert "3 links are broken" in telling_lines("3 links are broken\nmake: *** [docs] Error 1")


def test_colours_and_overwritten_progress_are_removed():
    assert telling_lines("10%\r50%\r\x1b[1;31mit broke\x1b[0m\r\n") == "it broke"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("FAILED test_a (0.5s) at 10:00:00", "FAILED test_a (1.5s) at 10:00:01"),
        ("gave up after 1m30s", "gave up after 950 ms"),
        ("2026-01-02T03:04:05.678Z refused", "2026-01-03T13:14:15.1Z refused"),
        ("Mon Jan  5 10:00:00 UTC 2026 no", "Tue Jan 13 11:00:00 UTC 2026 no"),
        ("expired at 1767225600.25", "expired at 1767225699.5"),
        ("bad <Cart object at 0x7fcd143a6e60>", "bad <Cart object at 0x7f0000aa0010>"),
        ("no /tmp/pytest-of-a/pytest-3/t0/a.db", "no /tmp/pytest-of-a/pytest-14/t0/a.db"),
        ("no '/tmp/tmpk3_x9a1z.json'", "no '/tmp/tmp88ab_cd0.json'"),
        ("pid 123 died", "pid 4567 died"),
        ("thread 'a' (7960) panicked at a.rs:5:1:", "thread 'a' (81) panicked at a.rs:9:1:"),
        ("refused: 127.0.0.1:40123", "refused: 127.0.0.1:51999"),
        ("Using --randomly-seed=11", "Using --randomly-seed=2048"),
        ("no 0b9f6c1e-3a52-4c1d-9e55-0123456789ab", "no 11111111-2222-4333-8444-555555555555"),
        ("\x1b[31mFAILED\x1b[0m test_a", "FAILED test_a"),
        ("FAILED test_a\nFAILED test_b", "FAILED test_b\nFAILED test_a"),
        ("a.ts(3,7): error TS2304: No x.", "a.ts(14,1): error TS2304: No x."),
        ("1 failed, 3 passed in 0.1s", "1 failed, 4 passed in 12.3s"),
    ],
)
def test_the_same_failure(one, other):
    assert steady(one) == steady(other)
    assert tag(one) == tag(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("FAILED test_a", "FAILED test_b"),
        ("FAILED test_1", "FAILED test_2"),
        ("FAILED test_wait[5s]", "FAILED test_wait[10s]"),
        ("FAILED test_port_80", "FAILED test_port_443"),
        ("E   assert 0xFF == 16", "E   assert 0xFE == 16"),
        ("FAILED test_a\nexpected 1, got 2", "FAILED test_a\nexpected 1, got 3"),
        ("due on 2026-01-02", "due on 2026-01-03"),
        ("/tmp/x/a.py:1: error: no", "/tmp/x/b.py:1: error: no"),
        ("a.py:1: error: no\na.py:2: error: no", "a.py:1: error: no"),
        ("3 broken links\nerror: check failed", "2 broken links\nerror: check failed"),
    ],
)
def test_another_failure(one, other):
    assert steady(one) != steady(other)
    assert tag(one) != tag(other)


def test_failures_that_are_not_shown_still_count():
    failures = [f"FAILED test_{n}" for n in range(100)]
    assert "test_50" not in telling_lines("\n".join(failures))
    assert tag("\n".join(failures)) == tag("\n".join(reversed(failures)))
    assert tag("\n".join(failures)) != tag("\n".join(failures[:50] + failures[51:]))


def test_the_finding():
    finding = failure_finding("verify.main.unit", "pytest -q", "exited with 1", real("pytest"))
    assert finding.message == (
        "`pytest -q` exited with 1: FAILED tests/test_cart.py::test_total - assert 4 == 3"
    )
    assert (finding.severity, finding.failure) == ("critical", True)
    assert finding.source_plugin == "verify.main.unit"
    assert finding.detail == telling_lines(real("pytest"))


def test_a_silent_failure_is_told_by_how_it_ended():
    assert failure_finding("a.b.c", "false", "exited with 1", "").message == "`false` exited with 1"
    assert tag("", "exited with 1") != tag("", "exited with 2")


@given(st.lists(st.text(max_size=20), max_size=4), st.integers(1, 30))
def test_the_excerpt_is_bounded(lines, times):
    excerpt = telling_lines("\n".join(f"FAILED x{line * times}" for line in lines * times))
    assert len(excerpt) <= 4000
    assert excerpt.count("\n") < 40


@pytest.mark.parametrize(
    "unit", ["a", "1", " ", "a.", "1:", "/tmp/", "/a", "\x1b[", "\x1b]", "1s", "FAILED x - ", "_"]
)
def test_hostile_logs_take_linear_time(unit):
    started = time.process_time()
    tag(unit * (200_000 // len(unit)) + "!")
    assert time.process_time() - started < 2
