"""Several replicas over one PostgreSQL."""

import asyncio
import functools
import os
import shutil
import signal
import sys

import pytest

from kraftbot.conversation.reconciler import Reconciler
from kraftbot.demo.process import ServerProcess
from kraftbot.errors import Unavailable
from kraftbot.service import membership
from kraftbot.store import holds, items, leases
from kraftbot.store.blobs import log_of
from kraftbot.store.database import Database
from kraftbot.store.shared_blobs import DatabaseBlobs
from tests.support.bot import Bot, key_of
from tests.support.chains import LINT, MEND, gate, node, sh

pytestmark = pytest.mark.heavy
CHECK = node("check", LINT, repair=MEND)


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
async def other(standin, tmp_path):
    other = Bot(standin, tmp_path / "other")
    yield other
    await other.stop()


async def kraftbot(*args, **env):
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "kraftbot", *args, env=os.environ | env
    )
    return await process.wait()


async def test_migrations_are_safe_when_several_start_at_once(url, tmp_path):
    starts = [
        kraftbot("view", "list", KRAFT_HOME=str(tmp_path), KRAFT_DATABASE_URL=url) for _ in range(3)
    ]
    assert await asyncio.gather(*starts) == [0, 0, 0]


async def test_a_replica_that_was_taken_over_cannot_record_its_result(url):
    db = Database(url)
    await db.migrate()
    for replica in ("old", "new"):
        await db.write(leases.stay_alive, replica, 60)
    assert await db.write(leases.claim, "item", "old") == (True, False)
    assert await db.write(leases.claim, "item", "new") == (False, False)

    await db.write(leases.stay_alive, "old", -1)
    assert await db.write(leases.claim, "item", "new") == (True, False)
    with pytest.raises(leases.LeaseLost):
        await db.write(leases.fence, "item", "old")
    await db.close()


async def test_nor_can_it_write_over_its_successors_log(url):
    db = Database(url)
    await db.migrate()
    old, new = (
        DatabaseBlobs(db).fenced(functools.partial(leases.fence, subject="item", replica=name))
        for name in ("old", "new")
    )

    async def run_frozen():
        await db.write(leases.stay_alive, "old", 60)
        await db.write(leases.claim, "item", "old")
        async with old.stream("log") as write:
            await db.write(leases.retire, "old")
            await db.write(leases.stay_alive, "new", 60)
            await db.write(leases.claim, "item", "new")
            await new.put("log", b"new")
            write(b"old")

    with pytest.raises(leases.LeaseLost):
        await run_frozen()
    assert await new.get("log") == b"new"
    await db.close()


async def test_replicas_that_ask_at_once_do_not_hold_the_same_dollars(url):
    replicas = [Database(url) for _ in range(6)]
    for db in replicas:
        await db.migrate()
    asks = [db.write(holds.take, str(id(db)), 10, 25, 0) for db in replicas]
    assert list(filter(None, await asyncio.gather(*asks))) == [10, 10]
    for db in replicas:
        await db.close()


async def test_a_delivery_or_a_verb_wakes_the_replica_that_has_the_item(
    idle_bot, other, url, monkeypatch
):
    # So long that only a notification can do it.
    monkeypatch.setattr(membership, "LEASE_SECONDS", 3_600)
    await idle_bot.start(database_url=url)
    pull = await (await idle_bot.repo(gate("one"), gate("two"), CHECK)).open_pull(
        {"a.txt": "fine\n"}
    )
    await idle_bot.settle()
    await other.start(database_url=url)
    await other.say(pull, "/kraft approve")
    assert (
        await kraftbot(
            "item", "approve", "acme/shop#1", KRAFT_HOME=str(other.home), KRAFT_DATABASE_URL=url
        )
        == 0
    )
    await other.settle()

    assert pull.check_state == "success"
    assert list(other.home.glob("sandbox/workspaces/*")) == []


async def test_max_concurrent_holds_across_replicas(idle_bot, other, url):
    timed = node("check", sh("unit", "date +%s.%N; sleep 0.3; date +%s.%N"))
    repo, pulls = await idle_bot.repo(timed), []
    for bot in (idle_bot, other):
        await bot.start({"max_concurrent": 1}, database_url=url)
    for bot in (idle_bot, other) * 2:
        bot.github.webhook_url = f"{bot.url}/webhooks/github"
        pulls.append(await repo.open_pull({"a": str(len(pulls))}))
        await bot.github.deliveries.settled()
    await other.settle()

    sessions = [(await other.events(pull, "task_started"))[0]["session_id"] for pull in pulls]
    logs = sorted(
        [(await other.service.context.blobs.get(log_of(each))).split() for each in sessions]
    )
    times = [float(time) for log in logs for time in log]
    assert (len(times), times) == (8, sorted(times))
    assert all(list(bot.home.glob("sandbox/workspaces/*")) for bot in (idle_bot, other))


async def test_a_frozen_replicas_work_is_taken_over_with_all_that_it_made(
    standin, other, url, tmp_path
):
    # Only the first replica's measurement of the repair hangs.
    slow = sh("slow", 'grep -q BAD a.txt && touch "$HOME/saw" || [ ! -e "$HOME/saw" ] || sleep 600')
    repo = await other.repo(node("check", LINT, slow, repair=MEND, attempts=1))
    settings = {"KRAFT_HOME": str(tmp_path / "lost"), "KRAFT_DATABASE_URL": url}
    await other.start(database_url=url)
    async with ServerProcess(standin.environment | settings) as lost:
        standin.webhook_url = f"{lost.url}/webhooks/github"
        pull = await repo.open_pull({"a.txt": "BAD\n"})
        await standin.until(lambda: other.events(pull, "fix_cycle_finished"))
        (repair,) = (await other.item(pull)).unpushed
        lost.process.send_signal(signal.SIGSTOP)
        standin.webhook_url = f"{other.url}/webhooks/github"
        await standin.until(lambda: pull.check_state == "success", timeout=60)
        lost.process.send_signal(signal.SIGCONT)
        await standin.until(lambda: any("lapsed" in line for line in lost.log))
    shutil.rmtree(tmp_path / "lost")

    assert (pull.heads[1:], len(pull.threads), len(pull.bot_comments)) == ([repair.sha], 1, 1)
    first = (await other.events(pull, "task_started"))[0]["session_id"]
    assert await other.service.context.blobs.get(f"results/{first}.json")


async def test_a_database_that_crashes_delays_work_and_loses_nothing(idle_bot, url, postgres):
    await idle_bot.start(database_url=url)
    idle = Database(url)
    await idle.migrate()
    once = f'echo run >> "$HOME/runs"; sleep 0.5; {MEND}'
    repo = await idle_bot.repo(node("check", LINT, repair=once, attempts=1))
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await idle_bot.github.until(lambda: list(idle_bot.home.glob("sandbox/*/*/home/runs")))
    await asyncio.to_thread(postgres.stop)
    await asyncio.sleep(1.5)
    await asyncio.to_thread(postgres.start)
    await idle_bot.github.until(lambda: pull.check_state == "success", timeout=60)

    assert (len(pull.heads), len(pull.bot_comments)) == (2, 1)
    assert next(idle_bot.home.glob("sandbox/*/*/home/runs")).read_text() == "run\n"
    assert await idle.read(items.load, key_of(pull)), "a connection that died meanwhile is replaced"
    await idle.close()


async def test_a_replica_that_takes_over_shows_findings_from_commits_it_never_had(
    idle_bot, other, url, monkeypatch
):
    async def down(*_):
        raise Unavailable("the forge is down")

    await idle_bot.start(database_url=url)
    with monkeypatch.context() as outage:
        outage.setattr(Reconciler, "run", down)
        pull = await (await idle_bot.repo(node("check", LINT))).open_pull({"a.txt": "BAD\n"})
        await idle_bot.github.until(lambda: idle_bot.events(pull, "item_stopped"))
        await idle_bot.stop()
    await other.start(database_url=url)
    await other.settle()

    assert len(pull.threads) == 1


async def test_a_replica_that_drains_keeps_only_what_it_is_running(idle_bot, other, url):
    await idle_bot.start(database_url=url)
    waiting = await (await idle_bot.repo(gate(), CHECK)).open_pull({"a.txt": "fine\n"})
    await idle_bot.settle()
    busy = await idle_bot.repo(node("check", sh("slow", "touch ~/on; sleep 600")), name="acme/busy")
    await busy.open_pull({"a.txt": "fine\n"})
    await idle_bot.github.until(lambda: list(idle_bot.home.glob("sandbox/*/*/home/on")))
    await other.start(database_url=url)
    draining = asyncio.create_task(idle_bot.service.worker.stop(600))

    await waiting.comment("/kraft approve")
    await other.github.until(lambda: waiting.check_state == "success")

    assert not draining.done()
    await idle_bot.service.worker.stop(0)
    await draining


async def test_a_database_that_is_read_only_for_a_failover_is_an_outage(url):
    db = Database(url)
    await db.migrate()
    await db.read(lambda c: c.exec_driver_sql("SET default_transaction_read_only = on"))
    with pytest.raises(Unavailable):
        await db.write(leases.stay_alive, "replica", 60)
    await db.write(leases.stay_alive, "replica", 60)
    await db.close()


async def test_a_sqlite_installation_moves_over_whole(bot, other, url):
    pull = await (await bot.repo(CHECK, rules={"push": "ask"})).open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    before, home = (await bot.item(pull), await bot.events(pull)), {"KRAFT_HOME": str(bot.home)}
    assert await kraftbot("move-database", url, **home) == 2, "the server is still running"
    await bot.stop()
    assert [await kraftbot("move-database", url, **home) for _ in range(2)] == [0, 2]

    await other.start(database_url=url)
    assert ((await other.item(pull)).unpushed, await other.events(pull)) == (
        before[0].unpushed,
        before[1],
    )
    await other.say(pull, "/kraft push")
    assert (await pull.read("a.txt"), len(pull.bot_comments)) == (b"good\n", 2)
