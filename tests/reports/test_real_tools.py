"""The readers on real output: live where the tool is a dependency, and else from `samples/`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.reports.reading import messages, places, read

SAMPLES = Path(__file__).with_name("samples")
LINTERS = Path(__file__).parents[2] / ".tools/linters/node_modules"
ESLINT = [("important", "src/cart.js:1"), ("minor", "src/cart.js:4")]
TSC = [("important", "src/price.ts:1"), ("important", "src/price.ts:2")]
CLIPPY = [("important", "src/lib.rs:2"), ("important", "src/lib.rs:1")]


def run(tree, files, format, *command, cwd=".", report=None):
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    done = subprocess.run(command, cwd=tree / cwd, capture_output=True, check=False)
    data = (tree / cwd / report).read_bytes() if report else done.stdout
    failed = done.returncode != 0
    return read(format, data, tree=str(tree), files=files, cwd=cwd, exited_nonzero=failed)


@pytest.mark.parametrize(
    ("sample", "format", "expected", "words"),
    [
        ("eslint.sarif", "sarif", ESLINT, "no-unused-vars: 'unused' is assigned"),
        ("eslint.rdjson", "rdjson", ESLINT, "no-unused-vars: 'unused' is assigned"),
        ("eslint-checkstyle.xml", "checkstyle", ESLINT, "never used. (no-unused-vars)"),
        ("eslint-unix.txt", "text", ESLINT, "no-unused-vars: 'unused' is assigned"),
        ("eslint-stylish.txt", "text", ESLINT, "never used no-unused-vars"),
        ("tsc.txt", "text", TSC, "TS2322: Type 'string' is not"),
        ("tsc-pretty.txt", "text", TSC, "TS2322: Type 'string' is not"),
        ("clippy.txt", "text", CLIPPY, "unneeded `return`"),
        ("clippy-short.txt", "text", CLIPPY, "unneeded `return`"),
        ("go-vet.txt", "text", [("important", "cart/cart.go:6")], "wrong type string"),
        ("node.xml", "junit", [("critical", "cart.test.js:6")], "4 !== 3"),
        ("jest.xml", "junit", [("critical", "cart.test.js:4")], "Expected: 3 Received: 4"),
        ("vitest.xml", "junit", [("critical", "src/cart.test.js:5")], "expected 4 to be 3"),
    ],
)
def test_stored_output(sample, format, expected, words):
    report = read(format, (SAMPLES / sample).read_bytes(), exited_nonzero=True)
    assert places(report) == expected
    assert words in messages(report)[0]
    assert len(report.passed) == (format == "junit")


@pytest.mark.parametrize(
    ("output", "format"),
    [("sarif", "sarif"), ("rdjson", "rdjson"), ("concise", "text"), ("full", "text")],
)
def test_ruff(tmp_path, output, format):
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--output-format", output]
    command += ["--select", "F"]
    dirty = run(tmp_path, {"api/café 1.py": "\nimport os\n"}, format, *command, cwd="api")
    assert places(dirty) == [("important", "api/café 1.py:2")]
    assert messages(dirty)[0].replace(":", "") == "F401 `os` imported but unused"
    assert run(tmp_path, {"api/café 1.py": ""}, format, *command).findings == ()


def test_mypy(tmp_path):
    files = {"cart.py": "x: int = 'a'\nreveal_type(x)\n"}
    report = run(tmp_path, files, "text", sys.executable, "-m", "mypy", "cart.py")
    assert places(report) == [("important", "cart.py:1"), ("minor", "cart.py:2")]
    assert messages(report)[0].endswith("[assignment]")


SUITE = """\
import pytest
from cart import price

def test_total():
    assert 1 + 3 == 3

class TestPrice:
    def test_missing(self):
        price("tea")

@pytest.mark.parametrize("name", ["a", "A"])
def test_case(name):
    assert name == "a"

@pytest.mark.xfail(strict=True)
def test_surprise(): pass

@pytest.mark.skip
def test_later(): pass
"""


def test_pytest(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    files = {
        "api/cart.py": "def price(name):\n    return {}[name]\n",
        "api/tests/test_broken.py": "\nimport nope\n",
        "api/tests/test_cart.py": SUITE,
    }
    command = [sys.executable, "-m", "pytest", "--continue-on-collection-errors", "--junitxml=r"]
    report = run(tmp_path, files, "junit", *command, cwd="api", report="r")
    assert [finding.place for finding in report.findings] == [
        "api/tests/test_broken.py:2",
        "api/tests/test_cart.py:5",
        "api/cart.py:2",
        "api/tests/test_cart.py:13",
        "api/tests/test_cart.py",
    ]
    assert messages(report)[:3] == [
        "tests.test_broken failed: ModuleNotFoundError: No module named 'nope'",
        "tests.test_cart::test_total failed: assert (1 + 3) == 3",
        "tests.test_cart.TestPrice::test_missing failed: KeyError: 'tea'",
    ]
    assert (len(report.failed), len(report.passed)) == (5, 1)


def linter(path):
    if not (LINTERS / path).exists():
        pytest.skip("run script/install/linters")
    return LINTERS / path


@pytest.mark.heavy
@pytest.mark.parametrize("format", ["checkstyle", "rdjson", "text"])
def test_eslint(tmp_path, format):
    files = {
        "eslint.config.mjs": 'export default [{rules: {"no-unused-vars": 2, eqeqeq: 1}}];',
        "src/cart.js": "const unused = 1;\n\n\nexport const same = (a, b) => a == b;\n",
    }
    formatter = "stylish" if format == "text" else linter(f"eslint-formatter-{format}/index.js")
    report = run(tmp_path, files, format, linter(".bin/eslint"), "--format", formatter, "src")
    assert places(report) == ESLINT


@pytest.mark.heavy
def test_tsc(tmp_path):
    files = {"web/tsconfig.json": "{}", "web/src/a.ts": "\nexport const a: number = 'free';\n"}
    report = run(tmp_path, files, "text", linter(".bin/tsc"), "--noEmit", cwd="web")
    assert places(report) == [("important", "web/src/a.ts:2")]
    assert messages(report) == ["TS2322: Type 'string' is not assignable to type 'number'."]


def test_ruff_format(tmp_path):
    files = {"a b.py": "x  =  1\n", "fine.py": "x = 1\n"}
    command = [sys.executable, "-m", "ruff", "format", "--isolated", "--check"]
    assert places(run(tmp_path, files, "files", *command)) == [("important", "a b.py")]
