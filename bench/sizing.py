"""What one delivery and one pull request cost the server and its database."""

from collections.abc import AsyncIterator

from sqlalchemy import Connection, func, select, text

from bench import deliveries, workload
from bench.bot import installed
from bench.figures import Row
from kraftbot.store import dialects, schema
from tests.support.chains import LINT, MEND, node
from tests.support.postgres import running_postgres

_PULLS = 30
_FINDINGS = 5


async def measure() -> AsyncIterator[Row]:
    async for row in _on("SQLite"):
        yield row
    with running_postgres() as postgres:
        async for row in _on("PostgreSQL", KRAFT_DATABASE_URL=postgres.new_database()):
            yield row


async def _on(database: str, **settings: str) -> AsyncIterator[Row]:
    async with installed(**settings) as bot, bot.serving() as server:
        repo = await bot.repo(node("lint", LINT, repair=MEND))
        await bot.run_items(await bot.repo(workload.loop(cycles=1)), 1)
        bad = "".join(f"BAD {'x' * n}\n" for n in range(_FINDINGS))
        own, whole = server.cpu_seconds(), server.cpu_seconds(children=True)
        for _ in range(_PULLS):
            await repo.open_pull({"a.txt": bad})
        await bot.settle()
        own = (server.cpu_seconds() - own) / _PULLS
        whole = (server.cpu_seconds(children=True) - whole) / _PULLS
        yield Row(f"{database}: server CPU for a repaired pull request", own, "ms")
        yield Row(f"{database}: the same with git and bubblewrap", whole, "ms")
        item = await bot.db.read(_row_size, "items") + await bot.db.read(_row_size, "displays")
        yield Row(f"{database}: an item", item, "KiB")
        yield Row(f"{database}: an event", await bot.db.read(_row_size, "events"), "B")
        yield Row(f"{database}: an item's events", len(await bot.history(repo.pulls[1])))

        flood = await deliveries.flood_of(bot, "synchronize")
        before = server.cpu_seconds()
        flooded = await deliveries.stored(bot, flood)
        each = (server.cpu_seconds() - before) / flooded.answered
        yield Row(f"{database}: server CPU to store a delivery in a flood", each, "µs")
        yield Row(f"{database}: a delivery's id", await bot.db.read(_row_size, "deliveries"), "B")

        before = server.cpu_seconds()
        for pull in [*repo.pulls.values()] * 3:
            await pull.label(f"label {len(pull.labels)}")
            await bot.settle(every=0.005)
        each = (server.cpu_seconds() - before) / (3 * _PULLS)
        yield Row(f"{database}: server CPU to store and act on a lone delivery", each, "ms")


def _row_size(db: Connection, table: str) -> float:
    """On disk, with its share of the indexes and of free space in pages."""
    size = (
        "SELECT pg_total_relation_size(CAST(:name AS regclass))"
        if dialects.is_shared(db)
        else "SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) WHERE tbl_name = :name"
    )
    rows = db.execute(select(func.count()).select_from(schema.metadata.tables[table])).scalar_one()
    return int(db.execute(text(size), {"name": table}).scalar_one()) / rows
