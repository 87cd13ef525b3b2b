"""The doctor's checks of this machine. None disturbs a server that is running."""

import contextlib
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from kraftbot.chain.operator import load_operator
from kraftbot.diagnosis import Diagnosis
from kraftbot.errors import Unavailable
from kraftbot.git.command import git as run_git
from kraftbot.git.mirror import Author, Mirror, as_text
from kraftbot.sandbox.choose import open_sandbox
from kraftbot.sandbox.protocol import Command, Limits, SandboxMissing, WorkspaceSpec
from kraftbot.service import doorbell
from kraftbot.service.settings import Settings
from kraftbot.service.storage import open_store
from kraftbot.store import items
from kraftbot.tasks.agents import readiness
from kraftbot.tasks.agents.roster import Readiness

# For `git merge-tree --write-tree`.
_OLDEST_GIT = (2, 38)
_GIB = 2**30
_TOO_LITTLE_DISK, _LITTLE_DISK = _GIB, 10 * _GIB
# It contacts nobody, but asking for network makes it start by way of the launcher, as setup does.
_TRIAL = Command(("sh", "-c", "echo works > trial"), network=True, limits=Limits(seconds=60))


async def server(settings: Settings) -> AsyncIterator[Diagnosis]:
    if doorbell.ring(settings.state):
        yield Diagnosis("ok", "server", f"running in {settings.state}")
    else:
        mend = "Start `kraftbot serve`, or give this command the server's KRAFT_HOME."
        yield Diagnosis("warning", "server", f"none is running in {settings.state}", mend)


async def git(settings: Settings) -> AsyncIterator[Diagnosis]:
    said = as_text(await run_git(settings.state, "version")) if shutil.which("git") else ""
    if tuple(map(int, re.findall(r"\d+", said)[:2])) >= _OLDEST_GIT:
        yield Diagnosis("ok", "git", said.strip())
    else:
        mend = "Install git {}.{} or newer.".format(*_OLDEST_GIT)
        yield Diagnosis("failure", "git", said.strip() or "not installed", mend)


async def sandbox(settings: Settings) -> AsyncIterator[Diagnosis]:
    started = time.monotonic()
    # Opening the server's own root would end its tasks. An engine can mount only from KRAFT_HOME.
    with tempfile.TemporaryDirectory(prefix="doctor-", dir=settings.state) as folder:
        try:
            await _run_a_task(settings, Path(folder))
        except SandboxMissing as missing:
            yield Diagnosis("failure", "sandbox", "no task can run", str(missing))
        except (Unavailable, ValueError) as error:
            mend = "Check the sandbox's settings. An engine must see KRAFT_HOME at the same path."
            yield Diagnosis("failure", "sandbox", str(error), mend)
        else:
            seconds = time.monotonic() - started
            yield Diagnosis("ok", "sandbox", f"{settings.sandbox} ran a task in {seconds:.1f} s")


async def _run_a_task(settings: Settings, folder: Path) -> None:
    mirror, printed = Mirror(folder / "mirror.git"), bytearray()
    await mirror.make_sound()
    tree = as_text(await mirror.git("mktree")).strip()
    commit = await mirror.commit(tree, (), "Trial", Author("kraftbot", "doctor@localhost"))
    async with contextlib.AsyncExitStack() as stack:
        opened = await open_sandbox(settings.for_sandbox(settings.sandbox, folder / "sandbox"))
        stack.push_async_callback(opened.close)
        stack.push_async_callback(opened.discard, folder.name)
        workspace = await opened.open(WorkspaceSpec(folder.name, mirror.path))
        await workspace.checkout(commit)
        exit = await workspace.run("trial", _TRIAL, lambda chunk, stdout: printed.extend(chunk))
        if await workspace.read("trial", 100) != b"works\n":
            raise Unavailable(
                f"a task could not write a file. {exit.why} {as_text(bytes(printed))}"
            )


async def harnesses(settings: Settings) -> AsyncIterator[Diagnosis]:
    everyone = readiness(load_operator(settings.state).policy)
    yield Diagnosis("ok", "policy", "valid")
    keyed = [each for each in everyone if each.has_key]
    for each in keyed:
        yield _harness(each, another_works=any(other.found_at for other in keyed))
    if not keyed:
        keys = ", ".join(dict.fromkeys(each.key_setting for each in everyone))
        found = "there is no model key, so agent tasks cannot run"
        yield Diagnosis("warning", "agents", found, f"To use them, set one of {keys}.")


def _harness(ready: Readiness, *, another_works: bool) -> Diagnosis:
    if ready.found_at:
        return Diagnosis("ok", ready.harness, f"{ready.key_setting} and {ready.found_at}")
    return Diagnosis(
        "warning" if another_works else "failure",
        ready.harness,
        f"{ready.key_setting} is set, but '{ready.program}' is not on PATH",
        f"Install it, or set harnesses.{ready.harness}.program in the operator's policy.yaml.",
    )


async def database(settings: Settings) -> AsyncIterator[Diagnosis]:
    try:
        async with open_store(settings) as (db, _):
            counts = await db.write(items.counts)
    except (Unavailable, SQLAlchemyError) as error:
        mend = "Check KRAFT_DATABASE_URL. If the database is damaged, restore a backup."
        yield Diagnosis("failure", "database", str(error).partition("\n")[0], mend)
    else:
        yield Diagnosis("ok", "database", f"{sum(counts.values()):,} item(s)")


async def disk(settings: Settings) -> AsyncIterator[Diagnosis]:
    free = shutil.disk_usage(settings.state).free
    found = f"{free / _GIB:,.1f} GiB free in {settings.state}"
    mend = "Free some, move KRAFT_HOME, or shorten `retention` in the operator's policy.yaml."
    if free >= _LITTLE_DISK:
        yield Diagnosis("ok", "disk", found)
    else:
        yield Diagnosis("failure" if free < _TOO_LITTLE_DISK else "warning", "disk", found, mend)
