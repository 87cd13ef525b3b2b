"""The recorded scenarios: through the rules alone, and through the whole of `kraftbot run`."""

import json
import shlex
from pathlib import Path

import pytest

from kraftbot.engine.excerpts import failure_finding
from kraftbot.engine.result_file import read_outcome
from tests.support.chains import node, sh
from tests.support.engine import Driver, looped

SCENARIOS = json.loads(Path(__file__).with_name("loop-scenarios.json").read_text())
each_scenario = pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda each: each["name"])


def written(entry):
    return json.dumps(entry["result"]) if "result" in entry else entry.get("raw")


def assert_ends_as_expected(scenario, status, order, reason, action):
    expected = scenario["expect"]
    assert (status, order) == (expected["status"], expected["order"])
    assert reason.startswith(expected["reason"]) if expected["reason"] else reason is None
    assert action == expected.get("suggested_action")


@each_scenario
def test_in_the_engine(scenario):
    run = Driver(looped(judge=bool(scenario["judge"]), attempts=scenario["max_attempts"]))
    while run.running:
        entries = scenario[run.role]
        played = sum(event["role"] == run.role for event in run.of("task_finished"))
        entry = entries[min(played, len(entries) - 1)]
        outcome = read_outcome((written(entry) or "").encode(), entry["exit"])
        if outcome.status == "failed" and not outcome.findings:
            stand_in = failure_finding(run.running[0], "true", outcome.why, entry.get("stdout", ""))
            outcome = outcome.but(findings=(stand_in,))
        run.finish(outcome, commit=entry.get("commit", False))

    suggestion = run.item.stop and run.item.stop.suggestion
    status, reason = run.state
    assert_ends_as_expected(scenario, status, run.order, reason, suggestion and suggestion.action)


def script_for(role, entries):
    lines = [f'echo >> "$HOME/{role}"', f'case $(wc -l < "$HOME/{role}") in']
    for number, entry in enumerate(entries, 1):
        lines += ["*)" if number == len(entries) else f"{number})"]
        lines += [f"echo {shlex.quote(entry.get('stdout', ''))}"]
        if entry.get("commit"):
            lines += ["echo more >> a.py; git commit -qam Repair"]
        if written(entry) is not None:
            lines += [f'printf %s {shlex.quote(written(entry))} > "$KRAFT_RESULT_PATH"']
        lines += [f"exit {entry['exit']};;"]
    return "\n".join([*lines, "esac"])


@pytest.mark.slow
@each_scenario
async def test_in_a_sandbox(scenario, project):
    scripts = {
        role: scenario[role] and script_for(role, scenario[role])
        for role in ("measure", "repair", "judge")
    }
    check = node(
        "check",
        sh("unit", scripts["measure"]),
        repair=scripts["repair"],
        judge=scripts["judge"],
        attempts=scenario["max_attempts"],
    )
    finished = await project.with_chain(check).run()

    item, started = finished.item, [e for e in finished.events if e.type == "task_started"]
    order = " ".join(event.payload["role"][0].upper() for event in started)
    suggestion = item.stop and item.stop.suggestion
    assert_ends_as_expected(
        scenario, item.status, order, item.reason, suggestion and suggestion.action
    )
