"""on_failure, escalation and read_only."""

import pytest

from kraftbot.engine.outcomes import Outcome
from tests.support.chains import node, sh
from tests.support.engine import CHECK, DONE, FAILED, Driver, found, looped, said

RECOVER = {"tasks": [sh("recover", "true")]}
HELP = sh("help", "true")


def with_recoveries(*levels):
    at = {
        level: {"on_failure": RECOVER} if level in levels else {}
        for level in ("task", "step", "node")
    }
    second = {
        "id": "two",
        "tasks": [sh("unit", "true", **at["task"]), sh("lint", "true")],
        **at["step"],
    }
    check = node(
        "check", steps=[{"id": "one", "tasks": [CHECK]}, second], repair="true", **at["node"]
    )
    return Driver(check).finish().finish(FAILED, DONE)


@pytest.mark.parametrize(
    ("levels", "owner", "again"),
    [
        (("task", "step", "node"), "check.two.unit", ["check.two.unit"]),
        (("step", "node"), "check.two", ["check.two.unit", "check.two.lint"]),
        (("node",), "check", ["check.one.unit"]),
    ],
)
def test_the_nearest_recovery_runs_and_then_what_failed(levels, owner, again):
    run = with_recoveries(*levels)
    assert run.running == [f"{owner}.on_failure.main.recover"]
    assert run.finish().running == again


def test_a_recovery_runs_once_for_each_entry_into_the_node():
    run = with_recoveries("task", "node").finish().finish(FAILED)
    assert run.role == "repair"
    run.play(DONE, DONE).finish(FAILED, DONE)
    assert run.item.reason.startswith("stuck:")
    run.command("retry")
    assert run.finish().finish(FAILED, DONE).role == "recovery"


def test_a_recovery_that_commits_has_everything_measured_again():
    assert with_recoveries("task").finish(commit=True).running == ["check.one.unit"]


def test_a_recovery_with_concerns_stops_the_item_after_the_findings_are_read():
    run = with_recoveries("task").finish(said("done_with_concerns", concerns="Unsure."))
    assert run.state == (
        "needs_human",
        "done_with_concerns: check.two.unit.on_failure.main.recover: Unsure.",
    )
    assert len(run.of("findings_measured")) == 1


def test_a_failed_recoverys_suggestion_is_kept_for_the_stop():
    gave_up = said(
        "failed", suggested_action={"action": "retry", "reason": "the registry\nwas down"}
    )
    run = with_recoveries("task").finish(gave_up).play(DONE, DONE).finish(FAILED, DONE)
    assert run.item.stop.suggestion.headline() == "retry: the registry was down"


def test_a_recoverys_question_is_answered_to_it():
    run = with_recoveries("task").finish(said("needs_context", question="Which mirror?"))
    assert run.item.reason == "needs_context: Which mirror?"
    run.command("steer", "The second.")
    assert run.role == "recovery"
    assert "The second." in run.instruction


def test_the_infrastructure_suggests_retry_with_no_recovery():
    run = Driver(looped(on_failure=RECOVER)).play(
        Outcome(status="failed", why="it broke", infrastructure=True)
    )
    assert (run.order, run.item.stop.suggestion.action) == ("M", "retry")


def test_an_escalation_gets_the_reason_and_starts_the_node_afresh_three_times_at_most():
    run = Driver(looped(escalation=HELP, attempts=1))
    for _ in range(3):
        run.play(found("A"), DONE, found("B"))
        assert "check.fix_loop exhausted after 1 fix cycle(s)" in run.instruction
        run.play(DONE)
    run.play(found("A"), DONE, found("B"))
    assert run.order == "M R M E " * 3 + "M R M"
    assert run.item.status == "needs_human"


@pytest.mark.parametrize("outcome", [FAILED, said("needs_context", question="Why?")])
def test_otherwise_the_stop_stands(outcome):
    run = Driver(node("check", CHECK, escalation=HELP)).play(found("A"), outcome)
    assert run.item.reason.startswith("stuck:")
    assert run.item.notes[-1].remarks[0].text == (outcome.question or "It exited with 1.")


@pytest.mark.parametrize(
    "check",
    [
        node("check", CHECK, read_only=True),
        node("check", steps=[{"id": "main", "tasks": [CHECK], "read_only": True}]),
    ],
)
def test_read_only_stops_the_item_when_a_tracked_file_changes(check):
    assert (
        Driver(check).finish(edited=("a.py",)).item.reason == "read_only: check.main changed a.py"
    )


def test_edits_elsewhere_are_only_undone():
    assert Driver(node("check", CHECK)).finish(edited=("a.py",)).item.status == "completed"


def test_an_escalations_question_is_answered_to_it():
    run = Driver(node("check", CHECK, escalation=HELP))
    run.play(found("A"), said("needs_context", question="Why?")).command("steer", "Because.")
    assert (run.role, "Because." in run.instruction) == ("escalation", True)


def test_a_read_only_nodes_recovery_cannot_commit():
    run = Driver(node("check", CHECK, read_only=True, on_failure=RECOVER)).play(FAILED)
    assert not run.item.job.commits
    assert run.finish(edited=("a.py",)).item.reason.startswith("read_only:")


def test_a_recoverys_suggestion_is_not_about_a_repair_that_held():
    gave_up = said("failed", suggested_action={"action": "abandon"})
    run = Driver(looped(on_failure=RECOVER), rules={"push": "ask"}).play(
        FAILED, gave_up, DONE, DONE
    )
    assert (run.item.stop.kind, run.item.stop.suggestion) == ("apply", None)


def test_a_task_that_its_paths_exclude_is_as_if_absent():
    absent = ("check.escalation.help", "check.fix_loop.judge", "check.on_failure.main.recover")
    check = looped(judge=True, escalation=HELP, on_failure=RECOVER, attempts=1)
    run = Driver(check, unmatched=absent).play(FAILED, DONE, found("A"))
    assert (run.order, run.item.status, run.of("judge_verdict")) == ("M R M", "needs_human", [])

    run = Driver(looped(), unmatched=("check.fix_loop.main.mend",)).play(found("A"))
    assert run.item.reason.endswith("no repair's paths match this change")
