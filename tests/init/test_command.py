from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from kraftbot.cli.main import app

GO = {"go.mod": "module shop\n", "shop_test.go": ""}
EXAMPLES = Path(__file__).parents[2] / "examples"


def test_it_replaces_a_chain_only_when_forced(scratch):
    mine = scratch.root / ".kraft/chain.yml"
    refused = scratch.init(GO | {".kraft/chain.yml": "mine"})
    assert (refused.exit_code, mine.read_text()) == (2, "mine")
    assert "--force" in refused.output

    assert "Go: vet, gofmt, go-test" in scratch.init({}, "--force").output
    assert list(mine.parent.iterdir()) == [mine]
    assert list(scratch.tasks()) == ["vet", "gofmt", "go-test"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"README": ""}, "Found no Python, Node, Go or Rust project"),
        ({"package.json": {}}, "Found a Node project, but no tests"),
        ({"package.json": "{"}, "package.json cannot be read"),
        ({"package.json": []}, "package.json should hold an object"),
        ({"pyproject.toml": "[tool"}, "pyproject.toml cannot be read"),
    ],
)
def test_it_says_why_it_wrote_nothing(scratch, files, words):
    done = scratch.init(files)
    assert (done.exit_code, (scratch.root / ".kraft").exists()) == (2, False)
    assert words in done.output


def test_the_agents_are_on_with_a_key_and_one_uncommenting_away_without(scratch, monkeypatch):
    assert scratch.chain(GO).nodes[0].fix_loop is None
    file = scratch.root / ".kraft/chain.yaml"
    start, words, rest = file.read_text().partition("uncomment the rest.")
    file.write_text(start + words + rest.replace("# ", ""))
    uncommented = scratch.chain()
    (node,) = uncommented.nodes
    agents = (*node.steps[1].tasks, *node.fix_loop.tasks, node.fix_loop.judge)
    assert [task.skill for task in agents] == ["code_review", "repair", "strict_judge"]

    with_a_key = SimpleNamespace(available=True)
    monkeypatch.setattr("kraftbot.cli.init.command.load_agents", lambda *_: with_a_key)
    scratch.init({}, "--force")
    assert scratch.chain() == uncommented


def test_ecosystems_are_found_at_the_root_or_right_under_it(scratch):
    eslint = {"devDependencies": {"eslint": "9"}, "eslintConfig": {}}
    files = {"web app/package.json": eslint, "examples/package.json": eslint, "tool/go.mod": ""}
    tasks = scratch.tasks(GO | files)

    assert list(tasks) == ["web-app-eslint", "vet", "gofmt", "go-test"]
    eslint = tasks["web-app-eslint"]
    assert (eslint.cwd, eslint.fix[0]) == ("web app", "node_modules/.bin/eslint")
    assert scratch.chain().setup.startswith("(\n  cd 'web app'\n  npm install")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Cargo.toml": ""}, ["cargo-check", "cargo-test"]),
        ({"Cargo.toml": "[lints.clippy]", "rustfmt.toml": ""}, ["clippy", "rustfmt", "cargo-test"]),
        ({"go.mod": "", ".golangci.yml": 'version: "2"'}, ["vet", "golangci", "gofmt"]),
    ],
)
def test_go_and_rust(scratch, files, expected):
    assert list(scratch.tasks(files)) == expected


@pytest.mark.parametrize("name", ["python", "node", "go"])
def test_the_examples_are_valid(scratch, name):
    done = CliRunner().invoke(app, ["check", str(EXAMPLES / name)])
    assert f"Chain {name} is valid" in done.output
