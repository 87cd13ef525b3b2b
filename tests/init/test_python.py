import pytest

PIP = ".venv/bin/pip install"
TESTS = {"tests/test_cart.py": ""}
PROJECT = '[project]\nname = "shop"\n'
HOOKS = ".pre-commit-config.yaml"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        pytest.param(
            {
                "pyproject.toml": PROJECT
                + 'optional-dependencies = {test = ["pytest"], dev = ["tox"]}'
            },
            [f"{PIP} -e '.[test]'"],
            id="the-narrow-extra",
        ),
        pytest.param(
            {"pyproject.toml": PROJECT + '[dependency-groups]\ndev = ["pytest>8"]\ndocs = ["x"]'},
            [f"{PIP} 'pip>=25.1'", f"{PIP} -e . --group dev"],
            id="groups",
        ),
        pytest.param(
            {
                "requirements.txt": "",
                "requirements-dev.txt": "pytest-cov",
                "requirements/doc.txt": "",
            },
            [f"{PIP} -r requirements.txt", f"{PIP} -r requirements-dev.txt", f"{PIP} pytest"],
            id="files",
        ),
        pytest.param(
            {
                "setup.py": "setup(extras_require={'tests': ['mock'], 'gpu': ['x']})",
                "tox.ini": "[testenv]\ndeps =\n  pytest<9\n  py27: six\n  -r{toxinidir}/x",
            },
            [f"{PIP} -e '.[tests]'", f"{PIP} 'pytest<9'"],
            id="setup.py-and-tox",
        ),
        pytest.param(
            {"pyproject.toml": PROJECT + '[dependency-groups]\ntest = ["x"]', "uv.lock": ""},
            ["~/.uv/bin/uv sync --group test", "~/.uv/bin/uv pip install pytest"],
            id="uv",
        ),
        pytest.param(
            {"pyproject.toml": PROJECT + '[tool.poetry.group.test.dependencies]\npytest = "*"'},
            ["python3 -m venv --clear .venv", "~/.poetry/bin/poetry install --with test"],
            id="poetry",
        ),
        pytest.param(
            {"setup.py": "", HOOKS: "- repo: https://example.com/psf/black\n  rev: 24.1.0\n"},
            [f"{PIP} -e .", f"{PIP} black==24.1.0 pytest"],
            id="the-hooks-version",
        ),
    ],
)
def test_setup(scratch, files, expected):
    assert scratch.setup(TESTS | files)[1:] == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        pytest.param({}, [], id="nothing-is-imposed"),
        pytest.param({"ruff.toml": ""}, ["ruff", "ruff-format"], id="ruff"),
        pytest.param({"Makefile": "lint:\n\truff check # ruff format"}, ["ruff"], id="only-lints"),
        pytest.param(
            {"pyproject.toml": "[tool.ruff]\n[tool.black]"}, ["ruff", "black"], id="black"
        ),
        pytest.param(
            {"pyproject.toml": "[tool.black]", HOOKS: "- id: ruff\n- id: ruff-format"},
            ["ruff", "ruff-format"],
            id="left-black-behind",
        ),
        pytest.param(
            {"setup.cfg": "[flake8]\na = 1\n[isort]\nb = 2"}, ["flake8", "isort"], id="ini"
        ),
    ],
)
def test_only_the_projects_own_tools_run(scratch, files, expected):
    assert list(scratch.tasks({"setup.py": ""} | TESTS | files)) == [*expected, "pytest"]


@pytest.mark.parametrize(("settings", "target"), [("", " shop"), ("files = shop, tests", "")])
def test_mypy_is_told_where_to_look_unless_it_knows(scratch, settings, target):
    files = {"setup.py": "", "shop/__init__.py": "", "mypy.ini": f"[mypy]\n{settings}"}
    assert scratch.commands(TESTS | files)["mypy"] == f"mypy --no-pretty{target}"


def test_unittests_names_are_collected(scratch):
    assert "python_files=test*.py" in scratch.commands({"setup.py": "", "tests.py": ""})["pytest"]


@pytest.mark.parametrize(
    ("listed", "targets"),
    [('["src"]', ""), ('["src", "examples"]', " src"), ('"examples, src/"', " src/")],
)
def test_mypy_is_not_sent_to_a_folder_that_a_release_left_out(scratch, listed, targets):
    files = {"pyproject.toml": f"[tool.mypy]\nfiles = {listed}", "src/cart.py": ""}
    assert scratch.commands(files)["mypy"] == f"mypy --no-pretty{targets}"
