"""The store, on SQLite and on PostgreSQL."""

import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from kraftbot.engine import effects
from kraftbot.engine.inputs import Command, Commands, PullSeen, StepFinished
from kraftbot.service.settings import Settings
from kraftbot.service.storage import open_store
from kraftbot.store import deliveries, holds, items, queue, schema, tallies
from kraftbot.store.database import Database, TooNew
from kraftbot.store.queue import Lane, Posting
from tests.support.engine import Driver, looped

PULL = Driver(looped()).pull
KEY = "github-1-1"
DAY = 86_400


@pytest.fixture
async def store(database_url, tmp_path):
    async with open_store(Settings(home=tmp_path, database_url=database_url)) as opened:
        yield opened


@pytest.fixture
def db(store):
    return store[0]


async def tell(db, *news, now=1.0):
    return await db.write(items.apply, KEY, news, now, 50)


async def test_the_migrations_make_the_schema(db):
    assert (
        await db.read(lambda c: compare_metadata(MigrationContext.configure(c), schema.metadata))
        == []
    )
    assert (
        await db.read(lambda c: c.scalar(text("SELECT version_num FROM alembic_version")))
        == schema.REVISION
    )


async def test_a_database_from_a_later_version_is_refused(db):
    await db.write(lambda c: c.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    with pytest.raises(TooNew, match="Upgrade kraftbot"):
        await db.migrate()


async def test_an_item_its_events_and_its_effects_are_stored_together_or_not_at_all(db):
    def apply_then_fail(connection):
        items.apply(connection, KEY, [PullSeen(PULL, 1)], 1, 50)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        await db.write(apply_then_fail)
    assert (await db.read(items.load, KEY), await db.read(queue.depth, 9)) == (None, {})

    applied = await tell(db, PullSeen(PULL.but(title="NUL \0 and 語"), 1))
    assert await db.read(items.load, KEY) == applied.item
    assert await db.read(items.history, KEY) == applied.events
    assert await db.read(queue.depth, 9) == {"work": 1, "publish": 1}
    assert [each.title for each in await db.read(items.named, "ACME/shop#1")] == ["NUL  and 語"]


async def test_two_writers_lose_no_update(db, database_url):
    await tell(db, PullSeen(PULL, 1))
    other = Database(database_url)
    steers = [tell(each, Commands("maya", (Command("steer", "x"),))) for each in [db, other] * 10]
    await asyncio.gather(*steers)
    await other.close()
    assert len((await db.read(items.load, KEY)).steers) == 20


async def test_a_lane_is_in_order_and_a_delivery_is_queued_once(db):
    lane = Lane(KEY, queue.INBOX)
    first = {name: Posting(lane, name, 1) for name in "ba"}
    assert len(await db.write(deliveries.receive, first, 1)) == 2
    assert await db.write(deliveries.receive, first | {"c": Posting(lane, "c", 1)}, 2) == [
        Posting(lane, "c", 1)
    ]

    drained = []
    while entry := await db.read(queue.first, lane):
        drained.append(entry.payload)
        assert [await db.write(queue.finish, entry) for _ in range(2)] == [True, False]
    assert drained == ["b", "a", "c"]


async def test_a_hint_is_left_out_once_its_lane_holds_two_like_it(db):
    hint = Posting(Lane(KEY, queue.INBOX), '{"text": "\\u0000 é \\" \\n"}', 1, is_hint=True)
    batches = [{f"id {now}": hint, f"again {now}": hint} for now in range(3)]
    queued = [await db.write(deliveries.receive, batch, now) for now, batch in enumerate(batches)]

    assert queued == [[hint], [hint], []]
    assert (await db.read(queue.first, hint.lane)).payload == hint.payload
    assert await db.read(queue.depth, 9) == {"inbox": 2}

    news = hint._replace(is_hint=False)
    assert await db.write(deliveries.receive, {"news": news}, 3) == [news]


async def test_only_the_newest_alarm_is_kept_and_only_our_subjects_are_due(db):
    for at in (50, 70):
        await db.write(queue.post, KEY, [effects.Alarm(at=at)], 1)
    await db.write(queue.post, "local-1-1", [effects.Publish()], 1)
    assert await db.read(queue.due, ["github-%"], 60) == ([], 70)
    assert await db.read(queue.due, ["github-%"], 70) == ([Lane(KEY, "alarm")], None)


async def test_spending_adds_up_by_day(db):
    for now in (1, 2, DAY + 1):
        await tell(db, PullSeen(PULL, now), StepFinished("", {}, billed_usd=1.5), now=now)
    assert [await db.read(tallies.spent_today, now) for now in (3, DAY + 3)] == [3, 1.5]


async def test_a_hold_keeps_others_waiting_until_it_shrinks_or_lapses(db):
    async def take(holder, now=0):
        return await db.write(holds.take, holder, 10, 25, now)

    assert [await take(holder) for holder in "abca"] == [10, 10, None, 10]
    await db.write(holds.renew, "a", 5, 1)
    assert [await take(holder) for holder in "cd"] == [10, None]
    assert await take("d", now=holds.LAPSE_SECONDS) == 10
    assert await db.read(tallies.under, "held usd ") == {"a": 5, "d": 10}
    await db.write(tallies.spend, 25, 0)
    assert await take("e") == 0, "nothing is left to wait for"


async def test_blobs(store):
    blobs, large = store[1], bytes(range(256)) * 10_000
    await blobs.put("logs/a", b"replaced, and longer than nothing")
    await blobs.put("logs/a", b"")
    await blobs.put("logs/large", large)
    async with blobs.stream("logs/live") as write:
        write(b"one ")
        while await blobs.get("logs/live") != b"one ":
            await asyncio.sleep(0.05)
        write(b"two")

    assert [await blobs.get(f"logs/{name}") for name in ("a", "none", "live", "large")] == [
        b"",
        None,
        b"one two",
        large,
    ]
    assert await blobs.get("logs/large", 2**20 - 3, 6) == large[2**20 - 3 : 2**20 + 3]
    assert await blobs.get("logs/live", 99) == b""
    assert [await blobs.size(f"logs/{name}") for name in ("a", "none", "large")] == [
        0,
        None,
        len(large),
    ]
    await blobs.expire("logs", 2**40, keep=lambda name: name == "logs/live")
    assert [await blobs.get(f"logs/{name}") for name in ("large", "live")] == [None, b"one two"]
