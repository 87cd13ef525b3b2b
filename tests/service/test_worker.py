"""The worker's one timer, which all lanes share."""

import asyncio
import time

from kraftbot.engine.effects import Alarm
from kraftbot.store import queue


async def test_work_that_has_just_fallen_due_survives_a_later_alarm(bot):
    await bot.settle()
    db, worker = bot.service.context.db, bot.service.worker
    later = await db.write(queue.post, "github-1-2", [Alarm(at=time.time() + 600)], 0)
    soon = await db.write(queue.post, "github-1-1", [Alarm(at=time.time() + 0.2)], 0)

    worker.notice(soon)
    time.sleep(0.21)  # The loop is busy, so the timer cannot ring.
    worker.notice(later)

    async with asyncio.timeout(30):
        while await db.read(queue.first, soon[0].lane):
            await asyncio.sleep(0.01)
    assert await db.read(queue.first, later[0].lane)
