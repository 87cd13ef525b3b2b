"""The one way in: an item and an input give the next item, its events and its effects."""

import math
from dataclasses import dataclass
from typing import assert_never

from kraftbot.engine import commands, cycles, gates, heads, inputs, pushes, reruns, results
from kraftbot.engine.effects import Alarm, Effect, Publish, RunStep, SurveyCi
from kraftbot.engine.item import Item
from kraftbot.engine.outcomes import Suggestion
from kraftbot.engine.turn import Event, Turn
from kraftbot.engine.walk import advance

_UNSEEN_ON_THE_FORGE = ("task_started", "task_finished", "side_run", "committed")
_PROGRESS = (
    *("chain_loaded", "node_started", "node_completed", "findings_measured"),
    *("fix_cycle_started", "fix_cycle_finished", "judge_verdict", *_UNSEEN_ON_THE_FORGE),
)


@dataclass(frozen=True)
class Transition:
    item: Item
    events: list[Event]
    effects: list[Effect]


def transition(item: Item | None, news: inputs.Input, world: inputs.World) -> Transition:
    """`item` is left as it was. Only a `PullSeen` can come to an item that does not exist."""
    if item:
        turn = Turn(item.model_copy(deep=True), world)
    else:
        assert isinstance(news, inputs.PullSeen)
        turn = Turn(heads.new_item(news, world.now), world)
        turn.emit("item_created", head_sha=news.pull.head_sha)
    cycles.run_the_clock(turn)
    _take(turn, news)
    advance(turn)
    _set_alarm(turn)
    if not item or _looks_different(item, turn):
        turn.effects.append(Publish(at=_when_to_show(turn)))
    turn.item.updated_at = world.now
    return Transition(turn.item, turn.events, turn.effects)


def _take(turn: Turn, news: inputs.Input) -> None:  # noqa: C901
    match news:
        case inputs.PullSeen():
            heads.on_pull_seen(turn, news)
        case inputs.Prepared():
            heads.on_prepared(turn, news)
        case inputs.Misconfigured():
            heads.on_misconfigured(turn, news)
        case inputs.RulesChanged():
            heads.on_rules_changed(turn)
        case inputs.SideRun():
            turn.emit("side_run", task=news.task, purpose=news.purpose, session_id=news.session_id)
        case inputs.StepFinished():
            results.on_step_finished(turn, news)
        case inputs.Pushed():
            pushes.on_pushed(turn, news)
        case inputs.PushRefused():
            pushes.on_refused(turn, news)
        case inputs.Commands():
            commands.on_commands(turn, news)
        case inputs.CiBroke():
            reruns.on_ci_broke(turn, news)
        case inputs.RerunRefused():
            reruns.on_refused(turn, news)
            _look_at_forge_again(turn)
        case inputs.ForgeNews():
            _look_at_forge_again(turn)
            if news.failed_head == turn.item.head.sha:
                turn.effects.append(SurveyCi(head=news.failed_head))
        case inputs.Tick():
            _on_tick(turn)
        case inputs.Broke():
            _on_broke(turn, news)
        case _:
            assert_never(news)


def _look_at_forge_again(turn: Turn) -> None:
    item = turn.item
    item.news = True
    if item.wait and item.wait.on != "rate_limit":
        item.wait = None


def _on_tick(turn: Turn) -> None:
    item = turn.item
    item.alarm = None
    if item.wait and turn.now >= item.wait.until:
        item.wait = None
    if item.waiting_gate and turn.run.deadline and turn.now >= turn.run.deadline:
        gates.time_out(turn, item.waiting_gate)


def _on_broke(turn: Turn, broke: inputs.Broke) -> None:
    if turn.claim(broke.job):
        cycles.refund(turn, "failed")
        retry = Suggestion(action="retry", reason="the operator's log has the details")
        turn.stop("other", f"infrastructure: {broke.why}", retry)


def _set_alarm(turn: Turn) -> None:
    item = turn.item
    at = item.wait.until if item.wait else item.run.deadline if item.run else None
    if at is not None and at != item.alarm:
        item.alarm = at
        turn.effects.append(Alarm(at=at))


def _when_to_show(turn: Turn) -> float:
    """Mere progress is shown once a second, which spares the forge's limit on writes."""
    item = turn.item
    if isinstance(item.job, RunStep) and all(event.type in _PROGRESS for event in turn.events):
        return item.created_at + math.ceil(turn.now - item.created_at)
    return 0


def _looks_different(before: Item, turn: Turn) -> bool:
    after = turn.item
    return (
        any(event.type not in _UNSEEN_ON_THE_FORGE for event in turn.events)
        or (before.reason != after.reason and not (before.wait and after.job))
        or before.pull.state != after.pull.state
        or before.only_merge_remains() != after.only_merge_remains()
    )
