"""The `project` fixture: a checkout on a branch, and the command line run inside it."""

import json
import subprocess

import pytest
from typer.testing import CliRunner

from kraftbot.chain.folder import read_folder
from kraftbot.cli.main import app
from kraftbot.forges.local import Checkout
from kraftbot.service.local import LocalRun, run_locally
from kraftbot.service.settings import load_settings
from tests.support.chains import kraft


class Project:
    def __init__(self, root):
        self.root = root
        self.git("init", "-qb", "main")
        self.commit({"a.py": "x = 1\n"})
        self.git("switch", "-qc", "change")
        self.commit({"a.py": "x = 2\n"})

    def git(self, *args):
        someone = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        return subprocess.check_output(["git", *someone, *args], cwd=self.root, text=True).strip()

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        return self

    def commit(self, files):
        self.write(files).git("add", *files)
        self.git("commit", "-qm", "Change")
        return self

    def with_chain(self, *nodes, **chain):
        return self.write(kraft(*nodes, **chain))

    async def run(self):
        checkout = Checkout(self.root)
        files = read_folder(self.root / ".kraft")
        run = LocalRun(checkout, checkout.base(None)[1], None, files, "bubblewrap")
        return await run_locally(load_settings(), run, lambda event: None)

    def cli(self, *args, code=0):
        result = CliRunner().invoke(app, args, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, *args, code=0):
        return json.loads(self.cli(*args, "--json", code=code).stdout)


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "shop"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("KRAFT_HOME", str(tmp_path / "home"))
    return Project(root)
