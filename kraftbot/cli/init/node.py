"""Node: a package's manager, linters, formatter, type checker and tests."""

import re
from collections.abc import Iterator

from kraftbot.cli.init.node_scripts import Words, commands, invocation, without
from kraftbot.cli.init.parts import Check, Part
from kraftbot.cli.init.project import Project, dig

MARKERS = ("package.json",)

# ~/.local/bin is on every task's PATH, and nothing there disturbs the project's own packages.
_INSTALL_ASIDE = "npm install --global --prefix ~/.local"
_PNPM_BY_LOCK_FORMAT = {"5": "7", "6": "8"}
_TEST_FILES = ("*.test.*", "*.spec.*", "test/", "tests/", "spec/", "__tests__/", "test.[cmjt]*")
_RUNNER_FLAGS = "--watch -w --watchAll --coverage --bail -b --ui"
_RUNNER_OPTIONS = "--reporter -R --reporters --test-reporter --test-reporter-destination"
# Each runner's program, the argument that it takes first, and those that make it write JUnit.
_RUNNERS = (
    ("vitest", "run", "--reporter=default --reporter=junit --outputFile.junit=junit.xml"),
    ("jest", "", "--reporters=default --reporters=$HOME/.local/lib/node_modules/jest-junit --ci"),
    ("mocha", "", "--reporter xunit --reporter-option output=junit.xml"),
    ("node", "--test", "--test-reporter=junit --test-reporter-destination=junit.xml"),
    ("tsx", "--test", "--test-reporter=junit --test-reporter-destination=junit.xml"),
)


class _Package:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.manifest = project.json("package.json")
        self.scripts = {name: str(text) for name, text in dig(self.manifest, "scripts").items()}
        self.needs = dig(self.manifest, "dependencies") | dig(self.manifest, "devDependencies")

    def arguments(self, program: str) -> Words | None:
        """What the project's scripts pass to the program, if any of them runs it."""
        usual_first = sorted(self.scripts, key=lambda name: not re.match("lint|check|type", name))
        every = (words for name in usual_first for words in commands(self.scripts, name))
        return next((call[1] for words in every if (call := invocation(words, program))), None)

    def configures(self, program: str, key: str, *files: str) -> bool:
        is_set_up = key in self.manifest or self.project.has(*files)
        return program in self.needs and (is_set_up or self.arguments(program) is not None)


def survey(project: Project) -> Part:
    package = _Package(project)
    checks = [*_linters(package), *_types(package), *_formatter(package), *_tests(package)]
    setup = _install(package)
    if any(check.id == "jest" for check in checks):
        setup.append(f"{_INSTALL_ASIDE} jest-junit@16")
    return Part("Node", setup, checks, programs="node_modules/.bin")


def _install(package: _Package) -> list[str]:
    project = package.project
    manager, _, version = str(package.manifest.get("packageManager")).partition("@")
    version = version.partition("+")[0]
    if manager == "pnpm" or project.has("pnpm-lock.yaml"):
        return _with_pnpm(version, project.text("pnpm-lock.yaml"))
    if manager == "yarn" or project.has("yarn.lock"):
        return _with_yarn(version, project.text("yarn.lock"))
    if project.has("package-lock.json", "npm-shrinkwrap.json"):
        return ["npm ci --no-audit"]
    return ["npm install --no-audit --no-package-lock"]


def _with_pnpm(version: str, lock: str) -> list[str]:
    written = re.match(r"lockfileVersion: '?(\d+)", lock)
    version = version or _PNPM_BY_LOCK_FORMAT.get(written[1] if written else "", "10")
    return [f"{_INSTALL_ASIDE} pnpm@{version}", f"pnpm install{'' if lock else ' --no-lockfile'}"]


def _with_yarn(version: str, lock: str) -> list[str]:
    version = version or ("4" if "__metadata:" in lock else "1")
    if version.partition(".")[0] == "1":
        return [f"{_INSTALL_ASIDE} yarn@{version}", "yarn install --frozen-lockfile"]
    # Yarn has a proxy setting of its own, and without node_modules no tool is on PATH.
    install = "YARN_HTTPS_PROXY=$https_proxy YARN_NODE_LINKER=node-modules yarn install"
    return [
        f"{_INSTALL_ASIDE} @yarnpkg/cli-dist@{version}",
        install if lock else f"{install} --no-immutable",
    ]


def _linters(package: _Package) -> Iterator[Check]:
    project = package.project
    # ESLint often comes with a shared configuration, and is then no dependency by name.
    has_eslint = any(re.search("eslint|neostandard", name) for name in package.needs)
    has_rules = "eslintConfig" in package.manifest or project.has("eslint.config.*", ".eslintrc*")
    if has_eslint and has_rules:
        given = package.arguments("eslint")
        kept = without(["."] if given is None else given, "--fix --cache", "-f --format")
        run = " ".join(["eslint", *kept])
        yield Check("eslint", run, "text", fix=f"{run} --fix")
    if package.configures("standard", "standard"):
        yield Check("standard", "standard", "text", fix="standard --fix")
    if package.configures("oxlint", "oxlint", ".oxlintrc.json"):
        yield Check("oxlint", "oxlint --format unix", "text", fix="oxlint --fix")
    if "@biomejs/biome" in package.needs and project.has("biome.json*"):
        run = "biome check --reporter=checkstyle ."
        yield Check("biome", run, "checkstyle", fix="biome check --write .")


def _types(package: _Package) -> Iterator[Check]:
    if "typescript" in package.needs and package.project.has("tsconfig.json"):
        # Only a build follows references to other projects.
        mode = "--build" if '"references"' in package.project.text("tsconfig.json") else "--noEmit"
        yield Check("tsc", f"tsc {mode} --pretty false", "text")


def _formatter(package: _Package) -> Iterator[Check]:
    if package.configures("prettier", "prettier", ".prettierrc*", "prettier.config.*"):
        modes = "--write -w --check -c --list-different -l --cache"
        kept = without(package.arguments("prettier") or [], modes, "--log-level --loglevel")
        files = " ".join(kept if any(not word.startswith("-") for word in kept) else [*kept, "."])
        run = f"prettier --check {files} 2>&1"
        yield Check("prettier", run, "files", fix=f"prettier --write {files}")


def _tests(package: _Package) -> Iterator[Check]:
    if not package.project.find(*_TEST_FILES):
        return
    scripted = list(commands(package.scripts, "test"))
    for at, words in enumerate(scripted):
        if check := _runner(words, builds=list(filter(_is_build, scripted[:at]))):
            yield check
            return
    if scripted and "no test specified" not in package.scripts["test"]:
        yield Check("test", "npm test")
    elif name := next((n for n in ("vitest", "jest", "mocha") if n in package.needs), None):
        yield from filter(None, [_runner([name], builds=[])])


def _runner(words: Words, builds: list[Words]) -> Check | None:
    # tape writes no report, but its files are plain programs, which node --test runs one by one.
    words = [new for word in words for new in (("node", "--test") if word == "tape" else (word,))]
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
        # tsc writes its output despite type errors, which are the tsc task's to report.
        first_built = [[*each, "||", "true"] if each[0] == "tsc" else each for each in builds]
        return Check(program, "\n".join(map(" ".join, [*first_built, run])), "junit", "junit.xml")
    return None


def _is_build(words: Words) -> bool:
    """Tests of compiled code must compile it themselves, on the base as well."""
    is_tsc = words[0] == "tsc" and "--noEmit" not in words
    return (
        is_tsc or words[0] in ("rollup", "tsup", "tsdown", "esbuild", "babel") or "build" in words
    )
