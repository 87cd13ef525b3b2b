"""A mirror to check out from, and a short way to run tasks."""

import asyncio
import contextlib
import itertools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from kraftbot.sandbox.protocol import Command, Exit

FILE, PROGRAM, LINK, SUBMODULE = "100644", "100755", "120000", "160000"

_sessions = (f"task-{number}" for number in itertools.count())


class Mirror:
    """A bare repository. Files are `{path: content}` or `{path: (mode, content)}`."""

    def __init__(self, path, *init_options):
        self.path = path
        path.mkdir()
        self.git("init", "--quiet", "--bare", "--template=", *init_options)

    def git(self, *args, stdin=None):
        env = {"PATH": os.environ["PATH"], "GIT_DIR": str(self.path), "GIT_CONFIG_NOSYSTEM": "1"}
        argv = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *args]
        return subprocess.run(argv, input=stdin, env=env, check=True, capture_output=True).stdout

    def commit(self, files, message="A commit"):
        """Commit exactly these files, on top of the commit before."""
        script = bytearray(b"commit refs/heads/main\nmark :1\n")
        script += b"committer A <a@example.com> 1 +0000\n" + _data(message)
        if (self.path / "refs/heads/main").exists():
            script += b"from refs/heads/main^0\ndeleteall\n"
        for path, entry in files.items():
            mode, content = entry if isinstance(entry, tuple) else (FILE, entry)
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            source = content if mode == SUBMODULE else "inline"
            script += f'M {mode} {source} "{quoted}"\n'.encode()
            script += b"" if mode == SUBMODULE else _data(content)
        return self.git("fast-import", "--quiet", stdin=script + b"get-mark :1\n").decode().strip()

    def commit_tree(self, tree, parent):
        return self.git("commit-tree", tree, "-p", parent, "-m", "A repair").decode().strip()

    def tree_of(self, commit):
        return self.git("rev-parse", f"{commit}^{{tree}}").decode().strip()

    def show(self, tree, path):
        return self.git("cat-file", "blob", f"{tree}:{path}")


def _data(content):
    raw = content if isinstance(content, bytes) else content.encode()
    return b"data %d\n%s\n" % (len(raw), raw)


@dataclass
class Ran:
    exit: Exit | None = None
    stdout: str = ""
    stderr: str = ""

    def __call__(self, chunk, *, stdout):
        if stdout:
            self.stdout += chunk.decode(errors="replace")
        else:
            self.stderr += chunk.decode(errors="replace")


async def run(workspace, *argv, session=None, **options):
    ran = Ran()
    ran.exit = await workspace.run(session or next(_sessions), Command(argv, **options), ran)
    return ran


async def sh(workspace, script, **options):
    """Run a script that must succeed, and return what it printed."""
    ran = await run(workspace, "sh", "-ec", script, **options)
    assert ran.exit.code == 0, ran
    return ran.stdout


async def started(workspace, script, session=None):
    """Start a script, and return its asyncio task once it has printed something."""
    spoke = asyncio.Event()
    command = Command(["sh", "-c", script])
    running = workspace.run(session or next(_sessions), command, lambda *_, **__: spoke.set())
    task = asyncio.create_task(running)
    await asyncio.wait_for(spoke.wait(), 30)
    return task


def processes_with(word):
    """The ids of this machine's processes that have `word` in their command line."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if word.encode() in file.read_bytes():
                found.append(int(file.parent.name))
    return found
