import json
import shlex

import pytest
from typer.testing import CliRunner

from kraftbot.chain.folder import read_folder
from kraftbot.chain.loading import load_rules
from kraftbot.chain.operator import load_operator
from kraftbot.cli.main import app


class Scratch:
    def __init__(self, root):
        self.root = root

    def init(self, files, *options):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(
                content if isinstance(content, str) else json.dumps(content)
            )
        return CliRunner().invoke(app, ["init", str(self.root), *options])

    def chain(self, files=None):
        """As kraftbot itself reads it."""
        if files:
            done = self.init(files)
            assert done.exit_code == 0, done.output
        return load_rules(read_folder(self.root / ".kraft"), load_operator(self.root)).chain

    def setup(self, files):
        return self.chain(files).setup.strip().splitlines()

    def tasks(self, files=None):
        return {task.id: task for task in self.chain(files).nodes[0].steps[0].tasks}

    def commands(self, files):
        return {
            id: t.script.strip() or shlex.join(t.command) for id, t in self.tasks(files).items()
        }


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("KRAFT_HOME", str(tmp_path / "home"))
    (tmp_path / "shop").mkdir()
    return Scratch(tmp_path / "shop")
