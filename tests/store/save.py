"""Save a database of today's format, for every later version to open and finish.

python -m tests.store.save
"""

import asyncio
import sqlite3
import tempfile
from pathlib import Path

from kraftbot.engine.outcomes import Outcome
from kraftbot.store import deliveries, items, queue, schema
from kraftbot.store.database import Database
from tests.support.chains import forge, gate, node
from tests.support.engine import DONE, Driver, found, looped, ruling
from webhooks import events

SAVED = Path(__file__).with_name("saved")
CHAIN = (looped(judge=True), gate(), node("ci", forge("ci", "ci")))


class Recorded(Driver):
    def __init__(self, number):
        self.inputs = []
        super().__init__(*CHAIN, pull={"number": number})

    def tell(self, news):
        self.inputs.append(news)
        return super().tell(news)


async def fill(db):
    mid_loop = Recorded(1).play(found("A"), DONE, found("B"), ruling("continue"))
    mid_loop.command("steer", "Mind the gap.")
    at_gate = Recorded(2).play(found("A"), DONE, found("Nit", severity="minor"))
    on_ci = Recorded(3).play(DONE)
    on_ci.command("approve")
    on_ci.play(Outcome(status="waiting", why="waiting for CI"))
    for run in (mid_loop, at_gate, on_ci):
        await db.write(items.apply, run.item.key, run.inputs, run.now, 50)

    source, sender = events.Source(**at_gate.pull.repo.model_dump()), events.Sender(login="maya")
    said = events.Commented(
        repo=source, sender=sender, number=2, comment_id=7, body="/kraft approve", written_at=2_000
    )
    payload = events.Delivery(id="guid", event=said).model_dump_json()
    posting = queue.Posting(queue.Lane(at_gate.item.key, queue.INBOX), payload, 2_000)
    await db.write(deliveries.receive, {"github guid": posting}, 2_000)
    shown = '{"comments": {"summary": {"id": 5, "digest": "0", "resolved": false}}, "unsure": true}'
    await db.write(items.save_display, at_gate.item.key, shown)


async def save():
    with tempfile.TemporaryDirectory() as folder:
        db = Database(f"sqlite:///{folder}/kraftbot.db")
        await db.migrate()
        await fill(db)
        await db.close()
        dump = sqlite3.connect(f"{folder}/kraftbot.db").iterdump()
        (SAVED / f"{schema.REVISION}.sql").write_text("\n".join(dump) + "\n")


if __name__ == "__main__":
    asyncio.run(save())
