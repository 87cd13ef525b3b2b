"""Node: what a package.json says."""

import re
from itertools import pairwise

from kraftbot.cli.init.node_scripts import Words, commands, invocation
from kraftbot.cli.init.project import Project, dig

_LOCK_FILES = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock")
_SWITCHES = ("--fix", "--cache", "--quiet", "--check", "--write", "--list-different", "-l", "-w")
_SETTINGS_GONE_AFTER_5 = re.compile(
    r'^[^/\n]*"(moduleResolution": *"(node|node10|classic)|target": *"es5|baseUrl)"', re.I | re.M
)


class Package:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.manifest = project.json("package.json")
        self.scripts = {name: str(text) for name, text in dig(self.manifest, "scripts").items()}
        self.needs = dig(self.manifest, "dependencies") | dig(self.manifest, "devDependencies")
        self.hooks = [name for name in ("prepublish", "prepare") if name in self.scripts]
        """The scripts that npm runs after it has installed."""

    def arguments(self, program: str) -> Words | None:
        """What the project's scripts pass to the program, if any of them runs it."""
        usual_first = sorted(self.scripts, key=lambda name: not re.match("lint|check|type", name))
        every = (words for name in usual_first for words in commands(self.scripts, name))
        given = next((call[1] for words in every if (call := invocation(words, program))), None)
        return given and [
            word
            for previous, word in pairwise(["", *given])
            if _may_take_a_value(previous) or not self._is_missing(word)
        ]

    def _is_missing(self, word: str) -> bool:
        """A release leaves out folders that its scripts name, and a linter would stop at that."""
        start = re.match(r"""["']?(?:\./)?(\w[\w.-]*)(?:/|["']?$)""", word)
        return start is not None and not self.project.has(start[1])

    def configures(self, program: str, key: str, *files: str) -> bool:
        is_set_up = key in self.manifest or self.project.has(*files)
        return program in self.needs and (is_set_up or self.arguments(program) is not None)

    @property
    def is_locked(self) -> bool:
        return self.project.has(*_LOCK_FILES)

    @property
    def outgrown_by_typescript(self) -> bool:
        """It takes whichever TypeScript is the newest, but has settings that need version 5."""
        takes_any = re.match(r"(latest|next|\*|>=?[^<]*)$", str(self.needs.get("typescript")))
        is_dated = _SETTINGS_GONE_AFTER_5.search(self.project.text("tsconfig.json"))
        return bool(takes_any and is_dated) and not self.is_locked


def _may_take_a_value(word: str) -> bool:
    return word.startswith("-") and "=" not in word and word not in _SWITCHES
