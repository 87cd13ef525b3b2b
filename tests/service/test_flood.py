"""Work gives way while deliveries pour in, and only then."""

import asyncio
from types import SimpleNamespace

import pytest

from kraftbot.service import flood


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
