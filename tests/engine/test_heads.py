"""Pushes, ours and theirs, and the pull request's other changes."""

import pytest

from kraftbot.engine.effects import Publish, Release, Reread
from kraftbot.engine.inputs import Arrival, PullSeen, PushRefused
from kraftbot.engine.pulls import Person
from tests.support.chains import node
from tests.support.engine import CHECK, DONE, Driver, found, looped, sha

OUTSIDER = {"fork_owner": "olga"}


def repaired(*later, **keys):
    return Driver(looped(), *later, **keys).play(found("A"), DONE, DONE)


def test_our_own_push_restarts_nothing_even_if_the_forge_tells_us_first():
    run = repaired(node("later", CHECK), auto_push=False)
    run.change(head_sha=run.item.tip)
    assert (run.running, run.item.unpushed) == (["later.main.unit"], [])


def test_a_forge_that_lags_behind_our_push_is_asked_again():
    run = repaired().change(head_sha=sha("first"))
    assert run.item.status == "completed"
    assert Reread(at=1_060) in run.effects
    assert run.wait(60).change().running == ["check.main.unit"]


def test_an_older_reading_never_replaces_a_newer_one():
    run = Driver(looped())
    old = PullSeen(run.pull, run.now)
    assert run.push("second").tell(old).item.head.sha == sha("second")


def test_a_persons_push_cancels_the_repair_and_gives_fresh_attempts():
    run = Driver(looped(attempts=1)).play(found("A")).push("second")
    assert run.item.job.commit == sha("second")
    assert run.play(found("A")).role == "repair"


def test_a_bot_that_keeps_pushing_runs_the_attempts_out():
    run = Driver(looped(attempts=2))
    for name in "ab":
        run.play(found("A"), DONE, DONE).push(name, bot=True)
    assert run.play(found("A")).item.reason == "check.fix_loop exhausted after 2 fix cycle(s)"


@pytest.mark.parametrize(
    ("keys", "can_push"),
    [
        ({"rules": {"push": "ask"}}, True),
        ({"rules": {"push": "never"}}, False),
        ({"pull": {"push_url": None, "push_obstacle": "edits are off"}}, False),
        ({"pull": {"head_branch": "main", "base_branch": "release"}}, False),
    ],
)
def test_a_repair_that_may_not_be_pushed_is_offered_and_no_later_node_runs(keys, can_push):
    run = repaired(node("later", CHECK), **keys)
    assert run.item.reason.startswith("apply:")
    assert run.item.notes[-1].offer.pushable == can_push
    assert (run.command("push") is None) == can_push
    assert run.running == (["later.main.unit"] if can_push else [])


def test_a_refused_push_becomes_an_offer():
    run = repaired(auto_push=False)
    run.tell(PushRefused(run.item.job.id, "the branch is protected"))
    assert run.item.reason == "apply: the repair was not pushed, because the branch is protected"


def test_what_a_force_push_removed_is_offered_and_not_pushed_again():
    run = repaired()
    run.removed = (run.item.head.sha,)
    run.push("first").play(found("A"), DONE, DONE)
    assert "force-push removed" in run.item.reason


def test_a_fix_that_was_set_aside_is_no_fix():
    run = repaired(rules={"push": "ask"}).push("second")
    assert run.item.findings[run.tag("A")].is_open


def test_an_admission_holds_for_one_head_and_for_our_repairs_of_it():
    run = Driver(looped(), node("later", CHECK), pull=OUTSIDER)
    assert (run.item.stop.kind, run.order) == ("admission", "")
    run.command("start")
    run.play(found("A"), DONE, DONE)
    assert (run.running, run.item.head.trusted) == (["later.main.unit"], False)
    assert run.push("second").push("third").item.stop.kind == "admission"
    assert len(run.item.notes) == 2
    assert Release() in run.effects


def test_word_of_a_maintainers_push_starts_a_fork_however_late_it_comes():
    run = Driver(looped(), pull=OUTSIDER).change(head_sha=sha("second"))
    maya = Person(login="maya")
    run.tell(PullSeen(run.pull, run.now, Arrival(sha("first"), maya, True, run.now)))
    assert run.order == ""
    run.tell(PullSeen(run.pull, run.now, Arrival(sha("second"), maya, True, run.now)))
    assert run.order == "M"


@pytest.mark.parametrize(
    ("outsiders", "first", "second"), [("ask_once", "", "M M"), ("run", "M", "M M")]
)
def test_policy_may_relax_admission(outsiders, first, second):
    run = Driver(looped(), pull=OUTSIDER, rules={"outsiders": outsiders})
    assert run.order == first
    run.command("start")
    assert run.push("second").order == second


def test_a_draft_waits_until_it_is_ready():
    run = Driver(looped(), pull={"draft": True})
    assert (run.item.status, run.order) == ("queued", "")
    assert run.change(draft=False).order == "M"


def test_closing_abandons_and_reopening_starts_again():
    run = Driver(looped()).change(state="closed")
    assert (run.item.status, run.item.job, Release() in run.effects) == ("abandoned", None, True)
    assert run.change(state="open").running == ["check.main.unit"]


def test_merging_leaves_a_completed_item_completed():
    run = Driver(looped()).play(DONE)
    run.effects.clear()
    assert run.change(state="merged").item.status == "completed"
    assert Publish() in run.effects


@pytest.mark.parametrize(
    ("chain", "pull", "runs"),
    [
        ({"when": {"labels": "Ready"}}, {"labels": ("ready",)}, True),
        ({"when": {"labels": "ready", "base": "release/*"}}, {"labels": ("ready",)}, False),
        ({"when": {"base": "release/*"}}, {"base_branch": "release/1"}, True),
        (
            {"unless": {"authors": "dependabot"}},
            {"author": Person(login="dependabot[bot]", is_bot=True)},
            False,
        ),
        ({"unless": {"authors": "dependabot[bot]"}}, {"author": Person(login="dependabot")}, True),
        ({"unless": {"authors": "x", "labels": "wip"}}, {"labels": ("wip",)}, False),
    ],
)
def test_when_and_unless(chain, pull, runs):
    assert bool(Driver(looped(), pull=pull, **chain).running) == runs


def test_a_label_can_bring_an_excluded_pull_request_in():
    assert Driver(looped(), when={"labels": "go"}).change(labels=("go",)).order == "M"
