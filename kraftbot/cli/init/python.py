"""Python: the linters, formatters, type checkers and tests that a project has."""

import re
import shlex
from typing import Any

from kraftbot.cli.init import python_setup
from kraftbot.cli.init.parts import Check, Part
from kraftbot.cli.init.project import Project, dig

MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "requirements/*.txt")

_OWN_FILES = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "pylint": (".pylintrc", "pylintrc"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "isort": (".isort.cfg",),
    "yapf": (".style.yapf",),
}
_PLAIN_PATH = re.compile(r"(\./)?\w[\w./-]*")
_NOT_THE_PRODUCT = ("test", "tests", "doc", "docs", "examples", "setup.py", "conftest.py")


def survey(project: Project) -> Part:
    checks = [*_linters(project), *_formatters(project), *_tests(project)]
    tools = list(dict.fromkeys(check.id.partition("-")[0] for check in checks))
    return Part("Python", python_setup.script(project, tools), checks, programs=".venv/bin")


def _linters(project: Project) -> list[Check]:
    product = shlex.join(_product(project))
    known = [
        # A project's `fix = true` would mend the findings before they were reported.
        Check("ruff", "ruff check --no-fix --output-format sarif", "sarif", fix="ruff check --fix"),
        # Given the whole tree, flake8 would read .venv too.
        Check("flake8", shlex.join(["flake8", *_top_level(project)]), "text"),
        Check("pylint", f"pylint --output-format text {product}", "text"),
        Check("mypy", _mypy(project), "text"),
        Check("pyright", "pyright", "text"),
    ]
    return [check for check in known if _uses(project, check.id)]


def _mypy(project: Project) -> str:
    settings, words = _settings(project, "mypy"), ["mypy", "--no-pretty"]
    if "num_workers" in settings:
        # Its workers time out while starting on a machine that the other tasks keep busy.
        words.append("--num-workers=0")
    return shlex.join([*words, *_mypy_targets(project, settings)])


def _mypy_targets(project: Project, settings: dict[str, Any]) -> list[str]:
    if not settings.keys() & {"files", "packages", "modules"}:
        return _product(project)
    listed = settings.get("files", ())
    names = [name.strip() for name in (listed.split(",") if isinstance(listed, str) else listed)]
    # A release leaves out folders that its settings name, and mypy would stop at that.
    missing = {name for name in names if _PLAIN_PATH.fullmatch(name) and not project.has(name)}
    if not missing:
        return []
    present = [name for name in names if _PLAIN_PATH.fullmatch(name) and name not in missing]
    return present or _product(project)


def _formatters(project: Project) -> list[Check]:
    known = [
        Check("isort", "isort --check . 2>&1", "files", fix="isort ."),
        Check("black", "black --check . 2>&1", "files", fix="black ."),
    ]
    checks = [check for check in known if _uses(project, check.id)]
    if _formats_with_ruff(project):
        checks.append(Check("ruff-format", "ruff format --check 2>&1", "files", fix="ruff format"))
        # Settings for Black often outlive a move to Ruff, and the two would undo each other.
        return [check for check in checks if check.id != "black"]
    return checks


def _formats_with_ruff(project: Project) -> bool:
    if project.runs("ruff[ -]format"):
        return True
    if "format" in _settings(project, "ruff"):
        return not project.runs("black")
    # Ruff's formatter needs no settings, so only a project's scripts can say that it goes unused.
    has_another = _uses(project, "black") or _uses(project, "yapf")
    return _uses(project, "ruff") and not has_another and not project.runs("ruff|ruff-check")


def _tests(project: Project) -> list[Check]:
    """pytest runs unittest's tests as well, and unittest writes no report."""
    run = "python -m pytest -q --maxfail=0 --continue-on-collection-errors --junitxml=pytest.xml"
    if not project.find("test_*.py", "*_test.py") and "python_files" not in _pytest(project):
        if not project.find("test*.py"):
            return []
        run += " -o 'python_files=test*.py'"
    return [Check("pytest", run, "junit", "pytest.xml")]


def _pytest(project: Project) -> dict[str, Any]:
    settings = _settings(project, "pytest")
    return settings | dig(settings, "ini_options")


def _uses(project: Project, tool: str) -> bool:
    return (
        project.has(*_OWN_FILES.get(tool, ()))
        or tool in dig(project.toml("pyproject.toml"), "tool")
        or bool(_settings(project, tool))
        or project.runs(f"{tool}|{tool}-check")
    )


def _settings(project: Project, tool: str) -> dict[str, Any]:
    settings = dig(project.toml("pyproject.toml"), "tool", tool)
    for name in (f"{tool}.toml", f".{tool}.toml"):
        settings |= project.toml(name)
    for name in ("setup.cfg", "tox.ini", f"{tool}.ini", f".{tool}.ini"):
        sections = project.ini(name)
        settings |= dig(sections, tool) | dig(sections, f"tool:{tool}")
    return settings


def _top_level(project: Project) -> list[str]:
    return sorted({file.partition("/")[0] for file in project.find("*.py")})


def _product(project: Project) -> list[str]:
    """Where the code is, without the tests and scripts that few projects hold to their types."""
    entries = [entry for entry in _top_level(project) if entry not in _NOT_THE_PRODUCT]
    packages = [entry for entry in entries if entry == "src" or project.has(f"{entry}/__init__.py")]
    return packages or entries or ["."]
