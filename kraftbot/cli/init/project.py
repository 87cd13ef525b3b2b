"""A folder of source code, read and never run."""

import configparser
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from kraftbot.chain.globs import matcher
from kraftbot.errors import Misconfiguration

_NOT_SOURCE = ("node_modules", "venv", "target", "vendor", "build", "dist", "__pycache__")
_HIDDEN_BUT_TELLING = (".github", ".gitea", ".forgejo", ".circleci")
_AUTOMATION = (
    *("/.pre-commit-config.yaml", "/tox.ini", "/tox.toml", "/noxfile.py", "/Makefile"),
    *("/[jJ]ustfile", "/.*/workflows/*.y*ml", "/.circleci/*.yml", "/.gitlab-ci.yml"),
    *("/script*/lint*", "/script*/check*", "/script*/format*"),
)


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[str]:
        return sorted(self._walk())

    @cached_property
    def automation(self) -> str:
        """The hooks, workflows and scripts in which a project says what it runs."""
        return re.sub(r"(?m)(^|\s)#.*", "", "\n".join(map(self.text, self.find(*_AUTOMATION))))

    def find(self, *patterns: str) -> list[str]:
        """The files that match, with patterns written as in .gitignore."""
        return list(filter(matcher(patterns), self.files))

    def has(self, *names: str) -> bool:
        return any(any(self.root.glob(name)) for name in names)

    def runs(self, pattern: str) -> bool:
        return re.search(rf"(?<![\w-])(?:{pattern})(?![\w-])", self.automation) is not None

    def text(self, name: str) -> str:
        path = self.root / name
        return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""

    def toml(self, name: str) -> dict[str, Any]:
        return self._parsed(name, tomllib.loads)

    def json(self, name: str) -> dict[str, Any]:
        return self._parsed(name, json.loads)

    def ini(self, name: str) -> dict[str, Any]:
        return self._parsed(name, _sections)

    def _parsed(self, name: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        try:
            parsed = parse(text) if (text := self.text(name)) else {}
        except (ValueError, configparser.Error) as error:
            raise Misconfiguration(f"{self.root / name} cannot be read: {error}") from None
        if not isinstance(parsed, dict):
            raise Misconfiguration(f"{self.root / name} should hold an object.")
        return parsed

    def _walk(self) -> Iterator[str]:
        for folder, folders, names in os.walk(self.root):
            folders[:] = filter(_is_source, folders)
            here = Path(folder).relative_to(self.root)
            yield from ((here / name).as_posix() for name in names)


def dig(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one."""
    for key in keys:
        inner = table.get(key)
        table = inner if isinstance(inner, dict) else {}
    return table


def _is_source(folder: str) -> bool:
    return folder in _HIDDEN_BUT_TELLING or not (folder.startswith(".") or folder in _NOT_SOURCE)


def _sections(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}
