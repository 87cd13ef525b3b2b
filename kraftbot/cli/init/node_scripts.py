"""Node: reading package.json's scripts, to run each tool with the project's own arguments."""

import re
import shlex
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from itertools import dropwhile, pairwise, takewhile

_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|>&|[^\s"'&|;])+|&&|\|\||[&|;]""")
_SEPARATORS = ("&&", "&", ";")
_ENDS_ARGUMENTS = re.compile(r"\d?[|>]")
_CALLS_A_SCRIPT = re.compile(r"(?:npm|pnpm|yarn)(?: -\S+)*(?: run(?:-script)?)?(?: -\S+)* (\S+)")
_CALLS_SEVERAL = ("run-s", "run-p", "npm-run-all")
_LAUNCHERS = ("npx", "cross-env", "env", "pnpm", "yarn", "exec")
_COVERAGE = ("c8", "nyc")
_BY_PATH = re.compile(r"(?:\./)?node_modules/(?:\.bin|\w+/bin)/_?([\w-]+)(?:\.js)?")
_ASSIGNMENT = re.compile(r"\w+=")

Words = list[str]
"""A command's words with their quotes, because a shell expands only the patterns that have none."""


def commands(scripts: Mapping[str, str], name: str, seen: tuple[str, ...] = ()) -> Iterator[Words]:
    """What running the script comes to, in order."""
    if name in seen or name not in scripts:
        return
    seen = (*seen, name)
    yield from commands(scripts, f"pre{name}", seen)
    for words in map(_by_name, _split(scripts[name])):
        variables, inner = _unwrapped(words)
        if called := _called(scripts, inner):
            for other in called:
                yield from ([*variables, *each] for each in commands(scripts, other, seen))
        else:
            yield words


def invocation(words: Words, program: str) -> tuple[Words, Words] | None:
    """If the command runs the program, the variables that it sets and the arguments."""
    if program not in words:
        return None
    at = words.index(program)
    variables = [word for word in words[:at] if _ASSIGNMENT.match(word)]
    before = [word for word in words[:at] if word not in variables and word not in _LAUNCHERS]
    if before and before[0] not in _COVERAGE:
        return None
    return variables, list(takewhile(lambda word: not _ENDS_ARGUMENTS.match(word), words[at + 1 :]))


def bare(words: Words) -> Words:
    """The command less the variables that it starts with."""
    return list(dropwhile(_ASSIGNMENT.match, words))


def without(arguments: Words, flags: str, with_values: str = "") -> Words:
    """The arguments less some options, each kind given as names with spaces between."""
    kept, unwanted = [], f"{flags} {with_values}".split()
    for previous, word in pairwise(["", *arguments]):
        is_value = previous in with_values.split() or (previous in unwanted and word.isdigit())
        if not is_value and word.partition("=")[0] not in unwanted:
            kept.append(word)
    return kept


def _split(script: str) -> Iterator[Words]:
    words: Words = []
    for word in [*_WORD.findall(script), ";"]:
        if word not in _SEPARATORS:
            words.append(word)
        elif words:
            yield words
            words = []


def _by_name(words: Words) -> Words:
    """`node --flag node_modules/jest/bin/jest.js` is `jest`, with the flag in NODE_OPTIONS."""
    for at, word in enumerate(words):
        if found := _BY_PATH.fullmatch(word):
            before = words[:at]
            if "node" in before:
                node = before.index("node")
                before, flags = before[:node], " ".join(before[node + 1 :])
                before += [f"NODE_OPTIONS={shlex.quote(flags)}"] if flags else []
            return [*before, found[1], *words[at + 1 :]]
    return words


def _unwrapped(words: Words) -> tuple[Words, Words]:
    """`TZ=UTC c8 npm run unit` calls a script as well, with variables for all of its commands."""
    for program in ("npm", "pnpm", "yarn", *_CALLS_SEVERAL):
        if words[0] != program and (call := invocation(words, program)):
            return call[0], [program, *call[1]]
    return [], words


def _called(scripts: Mapping[str, str], words: Words) -> list[str]:
    if words[0] in _CALLS_SEVERAL:
        return [name for word in words[1:] for name in scripts if fnmatch(name, word.strip("'\""))]
    found = _CALLS_A_SCRIPT.match(" ".join(words))
    return [found[1]] if found and found[1] in scripts else []
