"""What an earlier version stored opens whole, and its items finish."""

import sqlite3

import pytest
from pydantic import TypeAdapter
from sqlalchemy import select

from kraftbot.conversation.display import Display
from kraftbot.engine import inputs
from kraftbot.engine.effects import Effect, Push, RunStep
from kraftbot.store import items, queue, schema
from kraftbot.store.database import Database
from tests.store.save import SAVED
from tests.support.engine import DONE
from webhooks.events import Delivery


def test_todays_format_is_saved():
    assert (SAVED / f"{schema.REVISION}.sql").exists(), "run: python -m tests.store.save"


def next_input(item):
    if isinstance(item.job, RunStep):
        return inputs.StepFinished(item.job.id, {call.path: DONE for call in item.job.calls})
    if isinstance(item.job, Push):
        return inputs.Pushed(item.job.id)
    return (
        inputs.Commands("maya", (inputs.Command("approve"),)) if item.stop else inputs.ForgeNews()
    )


@pytest.mark.parametrize("dump", sorted(SAVED.glob("*.sql")), ids=lambda path: path.stem)
async def test_items_in_mid_loop_at_a_gate_and_waiting_on_ci_finish(dump, tmp_path):
    with sqlite3.connect(tmp_path / "kraftbot.db") as old:
        old.executescript(dump.read_text())
    db = Database(f"sqlite:///{tmp_path}/kraftbot.db")
    await db.migrate()

    for row in await db.read(lambda c: c.execute(select(schema.queue)).all()):
        TypeAdapter(Delivery if row.lane == queue.INBOX else Effect).validate_json(row.payload)
    display = Display.model_validate_json(await db.read(items.load_display, "github-1-2"))
    assert display.comments["summary"].id == 5

    stored = [await db.read(items.load, f"github-1-{number}") for number in (1, 2, 3)]
    assert [item.status for item in stored] == ["active", "needs_human", "waiting"]
    assert [steer.text for steer in stored[0].pending_steers] == ["Mind the gap."]
    assert (len(stored[0].unpushed), stored[1].open_findings[0].message) == (1, "Nit")
    for item in stored:
        for _ in range(10):
            item = (await db.write(items.apply, item.key, [next_input(item)], 1_001, 50)).item
        assert (item.status, item.unpushed, item.pending_steers) == ("completed", [], [])
    await db.close()
