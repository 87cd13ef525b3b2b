import asyncio

import pytest

from kraftbot.errors import Unavailable
from kraftbot.forges.protocol import Button, Check
from tests.support.github_rig import connect


@pytest.fixture
async def pull(github):
    return await github.repository.open_pull({"b": "b"})


async def show(api, pull, state, title="Title", **details):
    await api.set_check(pull.number, pull.head, Check(state, title, "Summary", **details))


def states(pull):
    return [run.state for run in pull.check_runs]


async def test_one_run_follows_the_item_with_one_write_per_change(github, standin, pull):
    for state in ("queued", "queued", "running", "running", "success", "success"):
        await show(github.api, pull, state, url="https://bot.example/1")
    assert [one.method for one in standin.writes] == ["POST", "PATCH", "PATCH"]
    assert (states(pull), pull.check.details_url) == (["success"], "https://bot.example/1")


async def test_progress_needs_no_look_up(github, standin, pull):
    await show(github.api, pull, "queued")
    standin.requests.clear()
    await show(github.api, pull, "running")
    assert [one.method for one in standin.requests] == ["PATCH"]


async def test_a_completed_run_is_reworded_but_never_reopened(github, pull):
    await show(github.api, pull, "action_required")
    await show(github.api, pull, "action_required", "Reworded")
    await show(github.api, pull, "running")
    assert states(pull) == ["action_required", "in_progress"]
    assert pull.check_runs[0].title == "Reworded"


@pytest.mark.parametrize("state", ["running", "success"])
async def test_a_lost_answer_costs_no_second_write(github, standin, pull, state):
    standin.faults.lose_answers()
    with pytest.raises(Unavailable):
        await show(github.api, pull, state)
    await show(github.api, pull, state)
    assert len(standin.writes) == len(pull.check_runs) == 1


async def test_two_processes_share_the_run(github, standin, pull):
    async with connect(standin) as other:
        await show(github.api, pull, "running")
        await show(other.api(github.repo), pull, "success")
        await show(other.api(github.repo), pull, "queued")
    await show(github.api, pull, "running", "Again")
    assert states(pull) == ["success", "in_progress"]


async def test_calls_at_once_make_one_run(github, pull):
    await asyncio.gather(*(show(github.api, pull, "running", str(n)) for n in range(5)))
    assert (states(pull), pull.check.title) == (["in_progress"], "4")


async def test_a_second_pending_run_is_closed(github, standin, pull):
    for _ in range(2):
        github.repository.ci.add_check(standin.app, "kraftbot", pull.head).external_id = "1"
    await show(github.api, pull, "running")
    assert states(pull) == ["cancelled", "in_progress"]


async def test_pull_requests_with_one_head_have_a_run_each(github, pull):
    await github.repository.force_push("twin", pull.head)
    twin = await github.repository.open_pull(branch="twin")
    await show(github.api, pull, "running")
    await show(github.api, twin, "success")
    assert (states(pull), states(twin)) == (["in_progress"], ["success"])


async def test_texts_and_buttons_are_cut_to_githubs_limits(github, standin, pull):
    commands = ["a-command-that-is-too-long", "approve", "retry", "skip", "abandon"]
    buttons = tuple(Button(command, "L" * 30, "") for command in commands)
    check = Check("action_required", "t" * 300, "語" * 30_000, buttons=buttons)
    for _ in range(2):
        await github.api.set_check(1, pull.head, check)
    assert pull.check.buttons == ["approve", "retry", "skip"]
    assert pull.check.summary == "語" * 21_844 + "…"
    assert len(standin.writes) == 1
