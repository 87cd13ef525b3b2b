"""Opening an installation's store, for the service and for the command line."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from kraftbot.engine.pulls import Repo
from kraftbot.service.settings import Settings
from kraftbot.store.blobs import Blobs, FolderBlobs
from kraftbot.store.database import Database
from kraftbot.store.shared_blobs import DatabaseBlobs


@contextlib.asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[tuple[Database, Blobs]]:
    db = Database(settings.database)
    try:
        await db.migrate()
        yield db, DatabaseBlobs(db) if db.is_shared else FolderBlobs(settings.state / "run")
    finally:
        await db.close()


def folder_of(settings: Settings, repo: Repo) -> Path:
    """Where a repository's mirror and workspaces are. A local run shares none with the server."""
    return settings.state / "local" / repo.key if repo.forge == "local" else settings.state
