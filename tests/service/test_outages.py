"""Restarts, missed deliveries, outages and retention."""

import asyncio
import errno
import shutil
import time

import pytest
from sqlalchemy import func, select, text

from kraftbot.demo.process import ServerProcess
from kraftbot.errors import MayRecur, Unavailable
from kraftbot.service import upkeep, worker
from kraftbot.service.slots import Slots
from kraftbot.store import queue, schema
from kraftbot.tasks import runner
from tests.support.bot import key_of, notes_of
from tests.support.chains import LINT, MEND, gate, node, sh

pytestmark = pytest.mark.slow

CHECK = node("check", LINT, repair=MEND)
DAY = 86_400


async def appears(home, name):
    async with asyncio.timeout(20):
        while not list(home.glob(f"sandbox/workspaces/*/home/{name}")):
            await asyncio.sleep(0.02)


async def catch_up(bot):
    await upkeep.redeliver(bot.service.context)
    await bot.settle()
    await upkeep.compare(bot.service.context, bot.service.intake)
    await bot.settle()


async def test_a_repair_that_a_restart_cut_short_runs_again_and_spends_no_attempt(bot):
    half = '[ -e "$HOME/cut" ] || { echo half > b.md; touch "$HOME/cut"; sleep 600; }'
    repo = await bot.repo(node("check", LINT, repair=f"{half}; {MEND}", attempts=1))
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await appears(bot.home, "cut")
    await bot.restart()
    await bot.settle()

    assert (await pull.read("a.txt"), await pull.read("b.md")) == (b"good\n", None)
    assert len(await bot.events(pull, "fix_cycle_started")) == 1


async def test_sigterm_lets_a_running_task_finish(idle_bot, standin):
    slow = sh("unit", 'echo run >> "$HOME/ran"; sleep 1')
    async with ServerProcess(standin.environment | {"KRAFT_HOME": str(idle_bot.home)}) as server:
        standin.webhook_url = f"{server.url}/webhooks/github"
        pull = await (await idle_bot.repo(node("check", slow))).open_pull({"a": "x"})
        await appears(idle_bot.home, "ran")
        assert await server.stop() == 0
    await idle_bot.start()
    await idle_bot.settle()

    (ran,) = idle_bot.home.glob("sandbox/workspaces/*/home/ran")
    assert (ran.read_text(), pull.check_state) == ("run\n", "success")


async def test_what_happened_while_it_was_down_is_acted_on_once(bot):
    repo = await bot.repo(CHECK, gate())
    first = await repo.open_pull({"a.txt": "fine\n"})
    await bot.settle()
    await bot.stop()
    await first.comment("/kraft status\n/kraft approve")
    second = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.github.deliveries.settled()

    for _ in range(2):
        await bot.restart()
        await catch_up(bot)
    assert (first.check_state, len(notes_of(first))) == ("success", 2)
    assert await second.read("a.txt") == b"good\n"


async def test_comparing_finds_what_no_delivery_will_tell_and_leaves_old_pull_requests_alone(bot):
    repo = await bot.repo(CHECK)
    old = await bot.open_before_installing(repo, {"a.txt": "BAD\n"})
    pushed, closed = [await repo.open_pull({"a.txt": f"fine {n}\n"}) for n in range(2)]
    await bot.settle()

    bot.github.deliveries.hold()
    await pushed.push({"a.txt": "BAD\n"})
    await closed.close()
    new = await repo.open_pull({"b.txt": "BAD\n"})
    await upkeep.compare(bot.service.context, bot.service.intake)
    await bot.settle()

    assert [await pushed.read("a.txt"), await new.read("b.txt")] == [b"good\n"] * 2
    assert ((await bot.item(closed)).status, await bot.item(old)) == ("abandoned", None)


async def delays(bot, pull):
    return await bot.github.until(lambda: bot.read(queue.delays, key_of(pull)))


async def test_a_forge_that_is_down_delays_work_and_says_why(bot):
    repo = await bot.repo(CHECK)
    bot.github.faults.fail(None, match="upload-pack|info/refs", status=503)
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    assert "could not be fetched" in (await delays(bot, pull))[0]
    bot.github.faults.clear()
    await bot.settle()
    assert (pull.check_state, notes_of(pull)) == ("success", [])


async def test_credentials_that_are_refused_for_a_while_lose_no_delivery(bot, monkeypatch):
    monkeypatch.setattr(worker, "_MOST_FAULTS", 1)
    repo = await bot.repo(CHECK)
    bot.github.faults.fail(None, status=401)
    pull = await repo.open_pull({"a.txt": "fine\n"})
    await delays(bot, pull)
    bot.github.faults.clear()
    await bot.settle()
    assert pull.check_state == "success"


async def test_a_full_disk_delays_work_and_fails_no_pull_request(bot, monkeypatch):
    def full(name):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(bot.service.context.blobs, "stream", full)
        pull = await (await bot.repo(CHECK)).open_pull({"a.txt": "BAD\n"})
        assert "No space left" in (await delays(bot, pull))[0]
    await bot.settle()
    assert (pull.check_state, notes_of(pull)) == ("success", [])


async def test_a_database_that_cannot_be_written_acknowledges_nothing_and_loses_nothing(bot):
    def set_read_only(value):
        return bot.read(lambda db: db.exec_driver_sql(f"PRAGMA query_only = {value}"))

    repo = await bot.repo(CHECK)
    await catch_up(bot)
    await set_read_only("ON")
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.github.deliveries.settled()
    assert bot.github.deliveries.history[-1].status == 503

    await set_read_only("OFF")
    await catch_up(bot)
    assert pull.check_state == "success"


async def test_a_poisoned_item_and_a_rate_limited_installation_hold_up_no_other(
    idle_bot, monkeypatch
):
    monkeypatch.setattr(worker, "_FIRST_DELAY", 0.001)
    bot = idle_bot
    await bot.start(github_accounts="other")
    ours, theirs = [await bot.repo(CHECK, name=name) for name in ("acme/shop", "other/shop")]
    poisoned = await ours.open_pull({"a.txt": "fine\n"})
    await bot.settle()
    await bot.service.context.db.write(lambda db: db.execute(text("UPDATE items SET state = '{}'")))
    await poisoned.push({"a.txt": "BAD\n"})
    bot.github.faults.rate_limit(3_600, account="other")
    limited = await theirs.open_pull({"a.txt": "BAD\n"})
    healthy = await ours.open_pull({"b.txt": "BAD\n"})

    await bot.github.until(lambda: healthy.check_state == "success")
    assert "rate limit" in (await delays(bot, limited))[0]


async def test_a_job_that_keeps_failing_stops_its_item_and_says_why(bot, monkeypatch):
    monkeypatch.setattr(worker, "_FIRST_DELAY", 0.001)
    repo = await bot.repo(CHECK)
    other = await bot.github.create_repo("acme/other", {"unrelated": "x"})
    await repo.force_push("orphan", other.branches["main"])
    pull = await repo.open_pull(branch="orphan")
    await bot.settle()
    assert "shares no history with main" in notes_of(pull)[0]


@pytest.mark.parametrize(
    ("lost", "status"), [(Unavailable, "completed"), (MayRecur, "needs_human")]
)
async def test_only_a_step_that_may_be_its_own_undoing_runs_out_of_tries(
    bot, monkeypatch, lost, status
):
    monkeypatch.setattr(worker, "_FIRST_DELAY", 0.001)
    losses, run_step = [lost("the pod was lost")] * worker._MOST_FAULTS, runner.run_step

    async def losing(*args):
        if losses:
            raise losses.pop()
        return await run_step(*args)

    monkeypatch.setattr(runner, "run_step", losing)
    pull = await (await bot.repo(CHECK)).open_pull({"a.txt": "fine\n"})
    await bot.settle()
    assert ((await bot.item(pull)).status, losses) == (status, [])


async def test_a_busy_repository_does_not_starve_a_quiet_one():
    slots, order = Slots(1), []

    async def work(owner, rank):
        async with slots.hold(owner, rank):
            order.append((owner, rank))
            await asyncio.sleep(0)

    waiters = [
        asyncio.create_task(work(*each))
        for each in [("busy", 9), ("busy", 3), ("busy", 2), ("busy", 1), ("gone", 0), ("quiet", 5)]
    ]
    await asyncio.sleep(0)
    waiters[4].cancel()
    await asyncio.gather(*waiters, return_exceptions=True)
    assert order == [("busy", 9), ("busy", 1), ("quiet", 5), ("busy", 2), ("busy", 3)]


@pytest.mark.parametrize("lost", ["mirrors", "sandbox/workspaces"])
async def test_unpushed_repairs_survive_the_loss_of_what_is_only_a_cache(bot, lost):
    repo = await bot.repo(CHECK, node("later", LINT), rules={"push": "ask"})
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    await bot.stop()
    shutil.rmtree(bot.home / lost)
    await bot.start()
    await bot.say(pull, "/kraft push")
    assert (await pull.read("a.txt"), pull.check_state) == (b"good\n", "success")


async def test_retention_bounds_the_disk_and_the_database_and_loses_no_open_item(bot):
    repo = await bot.repo(CHECK, rules={"push": "ask"})
    waiting, closed = [await repo.open_pull({"a.txt": f"BAD {n}\n"}) for n in range(2)]
    await bot.settle()
    await closed.close()
    await bot.settle()

    async def left_after(days):
        await upkeep.clean(bot.service.context, time.time() + days * DAY)
        folders = ("sandbox/workspaces", "mirrors", "run/logs", "run/commits")
        rows = [
            await bot.read(lambda db, t=table: db.scalar(select(func.count()).select_from(t)))
            for table in (schema.deliveries, schema.items)
        ]
        return (
            [len(list((bot.home / folder).iterdir())) for folder in folders],
            bool(rows[0]),
            rows[1],
        )

    assert await left_after(1) == ([1, 1, 6, 2], True, 2)
    assert await left_after(9) == ([0, 1, 6, 2], False, 2)
    assert await left_after(91) == ([0, 0, 0, 1], False, 1)
    await bot.say(waiting, "/kraft push")
    assert await waiting.read("a.txt") == b"good 0\n"
