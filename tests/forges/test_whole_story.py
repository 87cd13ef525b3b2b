"""The real service takes an outsider's pull request from fork to merge, on every forge."""

import pytest

from kraftbot.conversation import markers
from kraftbot.service import upkeep
from kraftbot.store import items
from tests.support.chains import LINT, MEND, forge, gate, kraft, node, writes
from tests.support.gitea_rig import gitea_rig, until
from tests.support.github_rig import github_rig

MEND_IF_STEERED = f'if grep -q "Say good" "$KRAFT_CONTEXT_PATH"; then {MEND}; fi'
GIVE_UP = writes(verdict="stop_needs_human", concerns="It needs a decision.")
PROJECT = kraft(
    node("check", LINT, repair=MEND_IF_STEERED, judge=GIVE_UP),
    node("ci", forge("ci", "ci")),
    gate(),
    node("merge", forge("merge", "merge")),
    rules={"ci": {"settle": "1s"}},
)


@pytest.fixture(params=["github", pytest.param("gitea", marks=pytest.mark.heavy)])
async def rig(request, standin):
    if request.param == "gitea":
        made = gitea_rig(request.getfixturevalue("gitea_server"), PROJECT)
    else:
        made = github_rig(standin, PROJECT)
    async with made as rig:
        yield rig


async def item_once(bot, rig, holds):
    """The first pull request's item, once that holds of it and it is shown."""

    async def look():
        item = await bot.read(items.load, rig.repo.item_key(1))
        return item if item and holds(item) else None

    item = await until(look)
    await bot.settle()
    return item


def stopped(kind):
    return lambda item: item.stop and item.stop.kind == kind


async def test_from_an_outsiders_fork_to_a_merge(idle_bot, rig):
    bot = idle_bot
    await bot.start(**rig.settings)
    await rig.deliver_to(bot.url)

    await rig.open_pull({"a.txt": "one\nBAD two\n"}, fork_owner="contributor")
    assert (await item_once(bot, rig, stopped("admission"))).nodes == {}
    assert not await rig.check_passes(1)

    await rig.comment(1, "/kraft start")
    stuck = await item_once(bot, rig, stopped("stuck"))
    (thread,) = await rig.api.open_threads(1)
    assert (thread.path, thread.line) == ("a.txt", 2)
    assert "> It needs a decision." in (await rig.api.comments(1))[-1].body
    assert not await rig.check_passes(1)

    await rig.reply(1, thread.id, "Say good instead.")
    repaired = await item_once(bot, rig, lambda item: item.wait)
    head = (await rig.api.pull(1)).head_sha
    assert head == repaired.head.sha != stuck.head.sha
    assert [(steer.author, steer.finding) for steer in repaired.steers] == [
        (rig.maintainer, markers.tag_in(markers.read(thread.body)))
    ]

    await rig.report_status(head, "unit", "success")
    await item_once(bot, rig, stopped("gate"))
    assert not await rig.check_passes(1)

    await rig.approve(1)
    merged = await item_once(bot, rig, lambda item: item.pull.state == "merged")
    assert (merged.status, merged.head.trusted) == ("completed", False)
    assert await rig.check_passes(1)
    assert await rig.read("a.txt") == b"one\ngood two\n"
    own = (await rig.forge.identity()).login
    written = {c.id: c.body for c in await rig.api.comments(1) if c.author.login == own}
    assert f"Fixed by {head}" in written[thread.id]
    assert len({markers.read(body) for body in written.values()}) == len(written)


@pytest.mark.heavy
async def test_one_name_on_two_forges_is_two_items(idle_bot, standin, gitea_server):
    bot, project = idle_bot, kraft(gate())
    async with (
        github_rig(standin, project) as github,
        gitea_rig(gitea_server, project, name="shop") as gitea,
    ):
        await bot.start(**gitea.settings)
        await gitea.deliver_to(bot.url)
        for rig in (github, gitea):
            await rig.open_pull({"a.txt": "one\n"})
            assert (await item_once(bot, rig, stopped("gate"))).name == "acme/shop#1"

        await gitea.comment(1, "/kraft approve")
        await item_once(bot, gitea, lambda item: item.status == "completed")

        assert (await gitea.check_passes(1), await github.check_passes(1)) == (True, False)
        assert len(await bot.read(items.named, "acme/shop#1")) == 2


@pytest.mark.heavy
async def test_a_command_typed_while_the_bot_was_down_is_obeyed_once(idle_bot, gitea_server):
    bot = idle_bot
    async with gitea_rig(gitea_server, kraft(gate())) as rig:
        await bot.start(**rig.settings)
        await rig.deliver_to(bot.url)
        await rig.open_pull({"a.txt": "one\n"})
        await item_once(bot, rig, stopped("gate"))
        await bot.stop()

        await rig.rewrite(await rig.comment(1, "Fine by me."), "/kraft abandon")
        await rig.comment(1, "/kraft approve")
        await bot.start(**rig.settings)
        await item_once(bot, rig, lambda item: item.status == "completed")

        await rig.rewrite(await rig.comment(1, "Thanks."), "Thank you.")
        await upkeep.compare(bot.service.context, bot.service.intake)
        await bot.settle()
        history = await bot.read(items.history, rig.repo.item_key(1))
        assert [e.payload["verb"] for e in history if e.type.startswith("command")] == ["approve"]
