"""A real Gitea of the tests' own, on loopback. Each pytest process that needs one starts one."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import pytest

ADMIN = "site-admin"
PASSWORD = "not-a-secret"

_PROGRAM = Path(__file__).parents[2] / ".tools/gitea/bin/gitea"
_NOBODY = 65534
_CONFIG = """
APP_NAME = Gitea
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[service]
DEFAULT_KEEP_EMAIL_PRIVATE = true
NO_REPLY_ADDRESS = noreply.example.com
[api]
MAX_RESPONSE_ITEMS = 5
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Server:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        self.tokens = {}
        """By login, for the accounts made so far."""
        (folder / "app.ini").write_text(_CONFIG.format(folder=folder, port=port))
        # A copy, since the checkout may be closed to the user that it runs as.
        shutil.copy(_PROGRAM, folder / "gitea")
        if os.geteuid() == 0:
            for path in (folder, *folder.iterdir()):
                os.chown(path, _NOBODY, _NOBODY)

    @contextlib.contextmanager
    def running(self):
        with self._spawn("web") as process:
            try:
                self._await_start(process)
                account = (f"--username={ADMIN}", f"--password={PASSWORD}", "--email=a@example.com")
                made = self._spawn("admin", "user", "create", "--admin", *account)
                assert made.wait() == 0, self.log()
                yield self
            finally:
                process.kill()

    def log(self):
        return (self.folder / "output").read_text()

    def _spawn(self, *args):
        # Gitea refuses to run as root.
        user = (f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups")
        wrapper = ("setpriv", *(user if os.geteuid() == 0 else ()), "--pdeathsig=KILL")
        with (self.folder / "output").open("ab") as output:
            return subprocess.Popen(
                [*wrapper, self.folder / "gitea", "--config", self.folder / "app.ini", *args],
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder)},
                stdout=output,
                stderr=output,
            )

    def _await_start(self, process):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), direct.open(f"{self.url}/api/healthz", timeout=5):
                return
            time.sleep(0.05)
        pytest.fail(f"Gitea did not start:\n{self.log()}", pytrace=False)


@contextlib.contextmanager
def gitea_running():
    if not _PROGRAM.exists():
        pytest.skip("run script/install/gitea")
    with (
        tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True) as folder,
        Server(Path(folder)).running() as server,
    ):
        yield server


@pytest.fixture(scope="session")
def gitea_server():
    with gitea_running() as server:
        yield server
