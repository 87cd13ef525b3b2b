"""Steers, answers, gates and the other verbs."""

import pytest

from kraftbot.engine.effects import Cancel
from kraftbot.engine.inputs import Origin, StepFinished
from kraftbot.engine.outcomes import Outcome
from tests.support.chains import forge, gate, node, sh
from tests.support.engine import CHECK, DONE, FAILED, Driver, found, looped, ruling, said, sha

WAITING = Outcome(status="waiting", why="waiting for CI")
REVIEWED = gate(auto_review=sh("review", "true"))
OUTSIDER = {"fork_owner": "olga"}


def stuck(*later, **keys):
    return Driver(looped(), *later, **keys).play(found("A"), DONE, found("A"))


def test_a_steer_runs_one_repair_although_the_measurement_is_clean():
    run = Driver(looped())
    run.command("steer", "Rename it.")
    assert "maya said:\n\nRename it." in run.play(DONE).instruction
    assert run.play(DONE, DONE).state == ("completed", None)
    assert run.order == "M R M"


def test_a_waiting_steer_holds_the_judge_off_and_gives_fresh_attempts():
    run = Driver(looped(judge=True, attempts=1)).play(found("A"), DONE)
    run.command("steer", "Try harder.")
    assert run.play(found("A")).order == "M R M R"


def test_a_steer_outranks_a_verdict_that_comes_after_it():
    run = Driver(looped(judge=True)).play(found("A"), DONE, found("B"))
    run.command("steer", "Go on.")
    assert run.play(ruling("stop_downgrade")).role == "repair"


def test_a_steer_that_comes_during_a_repair_waits_for_the_next():
    run = Driver(looped()).play(found("A"))
    run.command("steer", "Also this.")
    assert "Also this." not in run.instruction
    assert "Also this." in run.play(DONE, DONE).instruction


def test_a_refunded_repair_does_not_use_up_the_steer():
    run = stuck()
    run.command("steer", "Do it so.", finding=run.tag("A"))
    run.finish(Outcome(status="rate_limited")).wait(1_000)
    assert f"About finding {run.tag('A')}" in run.instruction


@pytest.mark.parametrize(
    ("later", "outcomes"),
    [
        pytest.param([], [], id="completed"),
        pytest.param([gate()], [], id="at-a-gate"),
        pytest.param([node("ci", forge("ci", "ci"))], [WAITING], id="waiting-on-ci"),
        pytest.param([node("plain", CHECK)], [FAILED], id="stopped-without-a-loop"),
    ],
)
def test_a_steer_re_enters_the_last_fix_loop(later, outcomes):
    run = Driver(looped("first"), looped("last"), *later).play(DONE, DONE, *outcomes)
    run.command("steer", "Change it.")
    assert run.play(DONE).running == ["last.fix_loop.main.mend"]


def test_a_steer_cuts_short_its_own_loops_wait_on_ci():
    check = node("check", forge("ci", "ci"), repair=[sh("mend", "true"), forge("sync", "sync")])
    run = Driver(check).play(WAITING)
    run.command("steer", "Change it.")
    assert run.role == "repair"


def test_a_paused_or_unadmitted_item_keeps_a_steer():
    run = Driver(looped(), pull=OUTSIDER)
    run.command("steer", "One.")
    run.command("start")
    run.command("pause")
    run.command("steer", "Two.")
    assert run.item.status == "paused"
    run.command("resume")
    assert "One." in run.play(DONE).instruction
    assert "Two." in run.instruction


def test_who_cannot_take_a_steer_says_so():
    assert "no fix loop" in Driver(node("check", CHECK)).command("steer", "x")
    run = Driver(looped())
    run.command("abandon")
    assert "abandoned" in run.command("steer", "x")


def test_an_answer_runs_only_the_asking_task_again():
    run = Driver(node("check", CHECK, sh("asker", "true"), sh("other", "true")))
    run.finish(
        DONE, said("needs_context", question="Which?"), said("needs_context", question="Why?")
    )
    assert run.item.reason == "needs_context: Which?\n\nWhy?"
    run.command("steer", "The first, because.")
    assert run.running == ["check.main.asker", "check.main.other"]
    assert run.finish().item.status == "completed"


def test_a_repair_that_changed_something_before_asking_has_spent_its_attempt():
    run = (
        Driver(looped())
        .play(found("A"))
        .finish(said("needs_context", question="Which?"), commit=True)
    )
    assert [event["committed"] for event in run.of("fix_cycle_finished")] == [True]
    run.command("steer", "That one.")
    assert "Which?\n```\n\nmaya answered:\n\nThat one." in run.instruction


def test_a_judges_question_is_shown_and_stops_nothing():
    run = Driver(looped(judge=True)).play(
        found("A"), DONE, found("B"), said("needs_context", question="Hm?")
    )
    assert (run.role, run.item.record("check").remarks[0].text) == ("repair", "Hm?")


def test_skip_passes_the_node_and_sets_its_commits_aside_but_never_passes_a_gate():
    run = stuck(gate())
    assert run.command("skip") is None
    assert (run.item.unpushed, run.of("pushed"), run.item.stop.kind) == ([], [], "gate")
    assert "cannot be skipped" in run.command("skip")


def test_retry_gives_a_clean_slate():
    run = stuck()
    run.command("retry")
    assert run.play(found("A")).role == "repair"


def test_dismissing_the_last_finding_frees_a_stuck_node():
    run = stuck()
    assert run.command("dismiss", finding=run.tag("A")) is None
    assert run.item.status == "completed"
    assert run.push("next").play(found("A")).item.status == "completed"


def test_a_failed_task_cannot_be_dismissed():
    run = Driver(node("check", CHECK)).play(found("A", status="failed"))
    assert "cannot be dismissed" in run.command("dismiss", run.tag("A"))


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("max_attempts=11", "The operator allows at most 10 for max_attempts."),
        ("max_attempt=2", "Did you mean 'max_attempts'?"),
        ("max_attempts=0", "must be above 0"),
        ("budget_usd=nan", "must be a number"),
        ("", "Write set-policy key=value"),
    ],
)
def test_set_policy_refuses(text, refusal):
    assert refusal in Driver(looped()).command("set-policy", text)


def test_a_cancelled_task_is_still_paid_for_but_its_result_is_dropped():
    run = Driver(looped())
    job = run.item.job
    run.command("pause")
    assert Cancel(job=job.id) in run.effects
    run.command("resume")
    run.tell(StepFinished(job.id, {"check.main.unit": said(cost_usd=2)}))
    assert (run.item.status, run.item.total_spent.cost_usd) == ("active", 2)


def test_a_gate_shows_what_was_kept():
    run = Driver(looped(judge=True), node("other", CHECK), gate())
    run.play(found("A"), DONE, found("B"), ruling("stop_downgrade", "Slight."))
    run.play(found("Nit", severity="minor").but(status="done_with_concerns", concerns="Unsure."))
    note = run.item.notes[-1]
    assert (note.text, set(note.findings)) == ("Ready?", {run.tag("B"), run.tag("Nit")})
    assert [(remark.kind, remark.text) for remark in note.remarks] == [
        ("downgrade", "Slight."),
        ("concerns", "Unsure."),
    ]


@pytest.mark.parametrize(
    ("nodes", "target"),
    [
        ([looped("a"), node("b", CHECK), gate()], "a"),
        ([node("a", CHECK), node("b", CHECK), gate()], "b"),
        ([looped("a"), looped("b"), gate(reject_to="a")], "a"),
    ],
)
def test_a_rejection_goes_back_as_a_steer(nodes, target):
    run = Driver(*nodes).play(DONE, DONE)
    assert "Say why" in run.command("reject")
    run.command("reject", "Not so.")
    assert (run.running, run.item.steers[0].text) == ([f"{target}.main.unit"], "Not so.")


@pytest.mark.parametrize("last", [[], [node("merge", forge("merge", "merge"))]])
def test_after_the_bots_own_push_the_gate_asks_again(last):
    run = Driver(gate(), looped(), *last)
    run.command("approve")
    run.play(found("A"), DONE, DONE)
    assert run.item.stop.kind == "gate"
    run.command("approve")
    assert run.running == ["merge.main.merge"] if last else run.item.status == "completed"


@pytest.mark.parametrize(
    ("origin", "counts"),
    [
        pytest.param(Origin(written_at=1_000), False, id="before"),
        pytest.param(Origin(written_at=1_001), False, id="the-same-second"),
        pytest.param(Origin(written_at=1_002), True, id="after"),
        pytest.param(
            Origin(head=sha("first"), written_at=1_002), False, id="review-of-the-old-head"
        ),
        pytest.param(Origin(head=sha("second")), True, id="review-of-this-head"),
    ],
)
@pytest.mark.parametrize("verb", ["approve", "start"])
def test_an_approval_is_for_the_head_that_its_writer_saw(origin, counts, verb):
    run = Driver(gate(), pull=OUTSIDER if verb == "start" else {}).push("second")
    assert (run.command(verb, origin=origin) is None) == counts


def test_an_automatic_approval_clears_the_gate_but_not_for_an_outsider():
    assert Driver(REVIEWED).finish(ruling("approve")).item.status == "completed"
    run = Driver(REVIEWED, pull=OUTSIDER)
    run.command("start")
    assert run.finish(ruling("approve")).item.stop.kind == "gate"


@pytest.mark.parametrize(
    "outcome",
    [
        ruling("undecided"),
        ruling("reject", ""),
        ruling("fixed", ""),
        ruling("yes"),
        said("failed", verdict="approve"),
        said("needs_context", verdict="approve", question="?"),
    ],
)
def test_any_other_review_leaves_it_to_a_person(outcome):
    run = Driver(looped(), REVIEWED).play(DONE).finish(outcome, commit=True)
    assert (run.item.stop.kind, run.item.unpushed) == ("gate", [])


@pytest.mark.parametrize("verdict", ["reject", "fixed"])
def test_a_review_sends_the_node_back_three_times_at_most(verdict):
    run = Driver(looped(attempts=10), REVIEWED).play(DONE)
    for _ in range(3):
        run.finish(ruling(verdict, "Mind the gap."), commit=verdict == "fixed")
        assert "Mind the gap." in run.play(DONE).instruction
        run.play(DONE, DONE)
    assert run.item.stop.kind == "gate"
    assert run.command("reject", "And again.") is None


def test_a_person_who_decides_first_drops_the_review():
    run = Driver(REVIEWED)
    job = run.item.job
    run.command("approve")
    assert (run.item.status, Cancel(job=job.id) in run.effects) == ("completed", True)


def test_a_gate_that_times_out_does_not_pass():
    run = Driver(gate(timeout="1h")).wait(3_599)
    assert run.item.reason == "gate signoff: Ready?"
    assert run.wait(1).state == ("needs_human", "capped_out: gate signoff timed out")


def test_a_steer_during_a_broken_off_repair_reaches_all_its_tasks():
    run = Driver(node("check", CHECK, repair=[sh("mend", "true"), sh("format", "true")]))
    run.play(found("A"), DONE).command("pause")
    run.command("resume")
    assert run.running == ["check.fix_loop.main.format"]
    for verb in ("pause", "steer", "resume"):
        run.command(verb, "Use a lock.")
    assert run.running == ["check.fix_loop.main.mend"]


def test_a_steer_that_came_just_before_a_stop_is_not_stranded():
    escalating = Driver(looped(escalation=sh("help", "true"))).play(found("A"), DONE, found("A"))
    later = Driver(looped(), node("plain", CHECK)).play(DONE)
    conflict = Driver(
        looped("check", {"id": "update", "kind": "builtin", "ref": "kraft.update_branch"})
    )
    for run, outcomes in ((escalating, [FAILED]), (later, [FAILED, DONE]), (conflict, [FAILED])):
        run.command("steer", "Do it so.")
        assert run.play(*outcomes).role == "repair"


def test_no_review_overturns_a_persons_rejection():
    run = Driver(looped(), REVIEWED).play(DONE).finish(ruling("undecided"))
    run.command("reject", "No.")
    assert run.play(DONE, FAILED, DONE).item.stop.kind == "gate"


def test_an_approval_does_not_come_back_with_its_head():
    run = Driver(gate())
    run.command("approve")
    assert run.push("second").push("first").item.stop.kind == "gate"


def test_an_external_approval_is_asked_for_again_before_a_repair_is_merged():
    run = Driver(
        node("people", forge("ok", "external_approval")),
        looped(),
        node("merge", forge("merge", "merge")),
    )
    assert run.play(DONE, found("A"), DONE, DONE).running == ["people.main.ok"]
    assert run.play(DONE).running == ["merge.main.merge"]


@pytest.mark.parametrize("verb", ["skip", "push"])
def test_a_late_verb_is_not_about_a_head_that_its_writer_never_saw(verb):
    run = stuck().push("worse").play(found("A"), DONE, found("A"))
    assert "The head moved" in run.command(verb, origin=Origin(written_at=1_000))


def test_two_approvals_of_one_gate_do_not_pass_the_next():
    run = Driver(gate("design"), gate("release")).wait(60)
    first, second, third = (Origin(comment=1, written_at=at) for at in (1_050, 1_055, 1_061))
    assert run.command("approve", origin=first) is None
    assert "for an earlier node" in run.command("approve", origin=second)
    assert run.command("approve", origin=third) is None


def test_a_pause_that_arrives_after_its_resume_pauses_nothing():
    run = Driver(looped())
    run.command("resume", origin=Origin(written_at=1_002))
    run.command("pause", origin=Origin(written_at=1_001))
    assert run.item.status == "active"


def test_closing_and_reopening_does_not_undo_a_maintainers_abandon():
    run = Driver(looped())
    run.command("abandon")
    assert run.change(state="closed").change(state="open").item.status == "abandoned"
