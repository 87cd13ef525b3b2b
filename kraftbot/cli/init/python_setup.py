"""Python: installing a project, and what its checks need, into .venv."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from kraftbot.cli.init.project import Project, dig

Kind = Literal["extra", "group", "file", "list"]

_TESTS = {"test", "tests", "testing", "pytest"}
_CHECKS = {"lint", "linting", "style", "format", "typing", "types", "typecheck", "mypy", "pyright"}
_EVERYTHING = {"dev", "devel", "develop", "development"}
_RUNTIME = {"", "base", "common"}
_NEW_VENV = "python3 -m venv --clear .venv"
_PIP = ".venv/bin/pip install"


@dataclass(frozen=True)
class _Source:
    """A named list of requirements."""

    kind: Kind
    name: str
    requirements: Sequence[str] = ()

    @property
    def purpose(self) -> str:
        return re.sub(r"requirements|\.txt$", "", self.name).strip("-_./").lower()

    def provides(self, tool: str) -> bool:
        return any(re.match(rf"(?i){tool}(?![\w.-])", each) for each in self.requirements)


def script(project: Project, tools: Sequence[str]) -> list[str]:
    sources = _wanted(list(_sources(project)), tools)
    if project.has("uv.lock"):
        lines, install = _with_uv(sources), "~/.uv/bin/uv pip install"
    elif project.has("poetry.lock") or _poetry(project).keys() & {"group", "dev-dependencies"}:
        lines, install = _with_poetry(project, sources), _PIP
    else:
        lines, install = _with_pip(project, sources), _PIP
    loose = [each for source in sources if source.kind == "list" for each in source.requirements]
    loose += [_pinned(project, t) for t in tools if not any(s.provides(t) for s in sources)]
    if loose:
        lines.append(f"{install} {shlex.join(dict.fromkeys(loose))}")
    if "pyright" in tools:
        # Its first run downloads the rest of it, and tasks have no network.
        lines.append(".venv/bin/pyright --version")
    return lines


def _with_pip(project: Project, sources: Sequence[_Source]) -> list[str]:
    # One file at a time: two may pin different versions, and hashes in one bind all the others.
    lines = [_NEW_VENV, *(f"{_PIP} -r {shlex.quote(name)}" for name in _names(sources, "file"))]
    arguments = _options("--group", _names(sources, "group"))
    if arguments:
        lines.append(f"{_PIP} 'pip>=25.1'")
    if _is_package(project):
        extras = ",".join(_names(sources, "extra"))
        arguments = ["-e", f".[{extras}]" if extras else ".", *arguments]
    return [*lines, f"{_PIP} {shlex.join(arguments)}"] if arguments else lines


def _with_uv(sources: Sequence[_Source]) -> list[str]:
    chosen = _options("--extra", _names(sources, "extra"))
    chosen += _options("--group", _names(sources, "group"))
    return [_manager("uv"), f"~/.uv/bin/uv {shlex.join(['sync', *chosen])}"]


def _with_poetry(project: Project, sources: Sequence[_Source]) -> list[str]:
    chosen = _options("--extras", _names(sources, "extra"))
    chosen += _options("--with", _names(sources, "group"))
    if _poetry(project) and not _is_package(project):
        chosen.append("--no-root")
    install = f"~/.poetry/bin/poetry {shlex.join(['install', *chosen])}"
    return [_manager("poetry"), _NEW_VENV, install]


def _manager(name: str) -> str:
    """Outside .venv, which it is about to fill."""
    return f"python3 -m venv ~/.{name} && ~/.{name}/bin/pip install {name}"


def _wanted(sources: Sequence[_Source], tools: Sequence[str]) -> list[_Source]:
    """A `dev` list tends to bring documentation tools along, so it is taken only when needed."""
    narrow = [source for source in sources if source.purpose in _TESTS | _CHECKS]
    runtime = [source for source in sources if source.kind == "file" and source.purpose in _RUNTIME]
    has_tests = any(source.purpose in _TESTS for source in narrow)
    missing = [tool for tool in tools if not any(source.provides(tool) for source in narrow)]
    broad = [
        source
        for source in sources
        if source.purpose in _EVERYTHING and (not has_tests or any(map(source.provides, missing)))
    ]
    return [*runtime, *broad, *narrow]


def _sources(project: Project) -> Iterator[_Source]:
    pyproject = project.toml("pyproject.toml")
    yield from _tables("extra", dig(pyproject, "project", "optional-dependencies"))
    yield from _tables("extra", dig(project.ini("setup.cfg"), "options.extras_require"))
    after_keyword = "".join(re.split(r"(?i)extras", project.text("setup.py"), maxsplit=1)[1:])
    for name in dict.fromkeys(re.findall(r"""(\w+)["']?\s*[:=]\s*[\[(\w]""", after_keyword)):
        yield _Source("extra", name)
    yield from _tables("group", dig(pyproject, "dependency-groups"))
    yield from _tables("group", _dependencies_of(dig(_poetry(project), "group")))
    if old_style := dig(_poetry(project), "dev-dependencies"):
        yield _Source("group", "dev", list(old_style))
    yield _Source("list", "dev", dig(pyproject, "tool", "uv").get("dev-dependencies", ()))
    yield from _tables("list", dig(pyproject, "tool", "pdm", "dev-dependencies"))
    yield from _tables("list", _dependencies_of(dig(pyproject, "tool", "hatch", "envs")))
    for name in project.find(
        "/*requirements*.txt", "/requirements/*.txt", "/test*/requirements.txt"
    ):
        yield _Source("file", name, _lines(project.text(name)))
    yield from _from_tox(project)


def _from_tox(project: Project) -> Iterator[_Source]:
    """Only what holds in every environment: no options, factors or substitutions."""
    listed = _lines(dig(project.ini("tox.ini"), "testenv").get("deps", ""))
    if plain := [line for line in listed if re.fullmatch(r"\w[\w.\[\],<>=!~ -]*", line)]:
        yield _Source("list", "pytest", plain)


def _tables(kind: Kind, table: dict[str, Any]) -> Iterator[_Source]:
    for name, listed in table.items():
        entries = _lines(listed) if isinstance(listed, str) else listed
        yield _Source(kind, name, [entry for entry in entries if isinstance(entry, str)])


def _dependencies_of(tables: dict[str, Any]) -> dict[str, Any]:
    return {name: dig(tables, name).get("dependencies", ()) for name in tables}


def _pinned(project: Project, tool: str) -> str:
    """At the version of its pre-commit hook, since another may format differently."""
    hook = (
        rf"""repo:.*/(?:mirrors-)?{tool}(?:-pre-commit.*)?\n\s*rev: ["']?v?(\d+(?:\.\d+)+)["']?\s"""
    )
    found = re.search(hook, project.text(".pre-commit-config.yaml"))
    return f"{tool}=={found[1]}" if found else tool


def _is_package(project: Project) -> bool:
    pyproject = project.toml("pyproject.toml")
    if _poetry(project).get("package-mode") is False:
        return False
    return project.has("setup.py") or bool(pyproject.keys() & {"project", "build-system"})


def _poetry(project: Project) -> dict[str, Any]:
    return dig(project.toml("pyproject.toml"), "tool", "poetry")


def _names(sources: Iterable[_Source], kind: Kind) -> list[str]:
    return list(dict.fromkeys(source.name for source in sources if source.kind == kind))


def _options(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]


def _lines(text: str) -> list[str]:
    return [kept for line in text.splitlines() if (kept := line.partition("#")[0].strip())]
