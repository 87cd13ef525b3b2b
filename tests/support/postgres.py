"""A PostgreSQL server of the tests' own, on loopback."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

_PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, folder, options):
        self.folder, self.port, self._options = folder, free_port(), options
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--auth=trust", "--username=kraft", "--encoding=UTF8", "--no-sync")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} {self._options}"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.folder / "log")

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "kraft", name)
        return f"postgresql://kraft@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *args):
        env = {"PGDATA": str(self.folder / "data")}
        subprocess.run(
            [_PROGRAMS / program, *args],
            env=env,
            user=self._user,
            cwd="/",
            check=True,
            stdout=subprocess.DEVNULL,
        )


@contextlib.contextmanager
def running_postgres(options=""):
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(Path(folder), options)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    if not (_PROGRAMS and (_PROGRAMS / "initdb").exists()):
        pytest.skip("needs PostgreSQL: run `script/test --all`")
    # Only a power cut would tell, and the tests stage none.
    with running_postgres("-c fsync=off") as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.heavy)])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'kraftbot.db'}"
    return request.getfixturevalue("postgres").new_database()
