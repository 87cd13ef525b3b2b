"""Node: running a package's tests as its scripts do, but with a JUnit report."""

import re
from collections.abc import Iterator

from kraftbot.cli.init.node_package import Package
from kraftbot.cli.init.node_scripts import Words, bare, commands, invocation, without
from kraftbot.cli.init.parts import Check

_TEST_FILES = ("*.test.*", "*.spec.*", "test/", "tests/", "spec/", "__tests__/", "test.[cmjt]*")
_TYPESCRIPT_TESTS = ("*.test.ts*", "*.spec.ts*", "**/test*/**/*.ts", "**/__tests__/**/*.ts*")
_BUILDERS = ("tsc", "rollup", "tsup", "tsdown", "esbuild", "babel")
_MAKE_FILES = ("mkdir", "mkdirp", "cp", "touch")
_LINTERS = ("eslint", "tslint", "standard", "xo", "oxlint", "biome", "prettier")
_RUNNER_FLAGS = "--watch -w --watchAll --coverage --bail -b --ui"
_RUNNER_OPTIONS = "--reporter -R --reporters --test-reporter --test-reporter-destination"
_TAP_REWRITTEN = 18
_DEEP_PATTERN = re.compile(r"""["']?(?P<folder>[\w./-]+)/\*\*/(?P<name>[\w.*-]+)["']?""")
# Each runner's program, the argument that it takes first, and those that make it write JUnit.
_RUNNERS = (
    ("vitest", "run", "--reporter=default --reporter=junit --outputFile.junit=junit.xml"),
    ("jest", "", "--reporters=default --reporters=$HOME/.local/lib/node_modules/jest-junit --ci"),
    ("mocha", "", "--reporter xunit -O output=junit.xml"),
    ("ts-mocha", "", "--reporter xunit -O output=junit.xml"),
    ("node", "--test", "--test-reporter=junit --test-reporter-destination=junit.xml"),
    ("tsx", "--test", "--test-reporter=junit --test-reporter-destination=junit.xml"),
)


def checks(package: Package) -> Iterator[Check]:
    if not package.project.find(*_TEST_FILES):
        return
    scripted = list(commands(package.scripts, "test"))
    for at, words in enumerate(scripted):
        builds = _builds(package, scripted[:at])
        if check := _runner(words, builds) or _tap(package, words, builds):
            yield check
            return
    if scripted and "no test specified" not in package.scripts["test"]:
        yield Check("test", "npm test")
    elif name := next((n for n in ("vitest", "jest", "mocha") if n in package.needs), None):
        yield from filter(None, [_runner([name], _builds(package, []))])


def _runner(words: Words, builds: list[str]) -> Check | None:
    # tape writes no report, but its files are plain programs, which node --test runs one by one.
    if call := invocation(words, "tape"):
        words = [*call[0], "node", "--test", *map(_for_the_shell, call[1])]
    for program, first, reporting in _RUNNERS:
        call = invocation(words, program)
        if call is None or (first == "--test" and first not in call[1]):
            continue
        variables, arguments = call
        kept = without(arguments, f"{_RUNNER_FLAGS} {first} watch", _RUNNER_OPTIONS)
        if program == "jest":
            # Or else a test file that cannot be loaded is missing from the report.
            variables.append("JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true")
        run = [*variables, program, *first.split(), reporting, *kept]
        return Check(program, "\n".join([*builds, " ".join(run)]), "junit", "junit.xml")
    return None


def _for_the_shell(word: str) -> str:
    """tape expands a pattern in quotes itself, and Node before 21 does not."""
    if deep := _DEEP_PATTERN.fullmatch(word):
        return f"$(find {deep['folder']} -name '{deep['name']}')"
    return word.strip("'\"") if "*" in word and not re.search(r"[ ({]", word) else word


def _tap(package: Package, words: Words, builds: list[str]) -> Check | None:
    if (call := invocation(words, "tap")) is None:
        return None
    variables, arguments = call
    coverage = "--100 --cov --check-coverage"
    kept = without(arguments, f"{_RUNNER_FLAGS} {coverage}", f"{_RUNNER_OPTIONS} --coverage-report")
    # Short of full coverage it would exit with 1, and with no failed test to show for it.
    reporting = "--disable-coverage --allow-empty-coverage -R junit --reporter-file=junit.xml"
    major = re.search(r"\d+", str(package.needs.get("tap")))
    if major and int(major[0]) < _TAP_REWRITTEN:
        reporting = "--no-coverage -R xunit > junit.xml"
    run = " ".join([*variables, "tap", *kept, reporting])
    return Check("tap", "\n".join([*builds, run]), "junit", "junit.xml")


def _builds(package: Package, before: list[Words]) -> list[str]:
    """Tests of compiled code must compile it themselves, on the base as well."""
    scripts = package.scripts
    named = (name for name in scripts if name.startswith(("build", "compile")))
    scripted = [bare(words) for name in named for words in commands(scripts, name)]

    def builds(words: Words) -> bool:
        only_checks = "--noEmit" in words or any(linter in words for linter in _LINTERS)
        is_named = bare(words) in scripted or "build" in words
        return not only_checks and (is_named or _program(words) in _BUILDERS)

    steps = [words for words in before if builds(words) or _program(words) in _MAKE_FILES]
    if not any(map(builds, steps)) and not package.project.find(*_TYPESCRIPT_TESTS):
        hooked = (words for hook in package.hooks for words in commands(scripts, hook))
        steps = [*filter(builds, hooked), *steps]
    lines = list(map(_line, steps))
    return [f"({'; '.join(lines)})"] if "cd" in map(_program, steps) else lines


def _program(words: Words) -> str:
    return next(iter(bare(words)), "")


def _line(words: Words) -> str:
    line = " ".join(words)
    if _program(words) == "mkdir" and "-p" not in words:
        return line.replace("mkdir", "mkdir -p", 1)  # A retry finds the folder there.
    # tsc writes its output despite type errors, which are the tsc task's to report.
    return f"{line} || true" if _program(words) == "tsc" else line
