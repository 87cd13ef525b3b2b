"""Work gives way while deliveries pour in, and only then."""

import asyncio
from types import SimpleNamespace

import pytest

from kraftbot.service import flood
from kraftbot.store import queue
from tests.support.bot import key_of
from tests.support.chains import LINT, MEND, node
from tests.support.gitea_rig import until


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(flood, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


async def waiting(gauge, callers):
    tasks = [asyncio.create_task(gauge.give_way()) for _ in range(callers)]
    await asyncio.sleep(0)
    return tasks


async def test_a_burst_or_a_steady_stream_holds_nothing_up(clock):
    gauge = flood.FloodGauge()
    for _ in range(100):
        clock.now += 0.05
        gauge.count(40)
    assert all(task.done() for task in await waiting(gauge, 3))


async def test_in_a_flood_work_goes_on_in_order_and_its_end_frees_the_rest(clock):
    gauge = flood.FloodGauge()
    gauge.count(100_000)
    first, *others = await waiting(gauge, 10_000)
    await first
    assert not others[-1].done()

    clock.now += 0.06
    await asyncio.wait_for(asyncio.gather(*others), 60)


class Dam:
    """A flood in which an item's work gets no turn once a push is next."""

    is_high = True

    def __init__(self, bot, pull):
        self.bot, self.lane = bot, queue.Lane(key_of(pull), queue.WORK)
        self.reached, self.opened = asyncio.Event(), asyncio.Event()

    async def give_way(self):
        entry = await self.bot.read(queue.first, self.lane)
        is_its_lane = self.bot.service.worker._draining.get(self.lane) is asyncio.current_task()
        if is_its_lane and entry and '"type":"push"' in entry.payload:
            self.reached.set()
            await self.opened.wait()


async def test_an_item_abandoned_while_it_gave_way_pushes_nothing(bot):
    repo = await bot.repo(node("check", LINT, repair=MEND))
    bot.github.deliveries.hold()
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    dam = bot.service.worker.flood = Dam(bot, pull)
    bot.github.deliveries.release()
    await asyncio.wait_for(dam.reached.wait(), 60)

    await pull.comment("/kraft abandon")
    await until(lambda: bot.events(pull, "command"))
    dam.opened.set()
    await bot.settle()

    assert ((await bot.item(pull)).status, len(pull.heads)) == ("abandoned", 1)
