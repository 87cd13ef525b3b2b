"""Node: a package's manager, linters, formatter, type checker and tests."""

import re
from collections.abc import Iterator

from kraftbot.cli.init import node_setup, node_tests
from kraftbot.cli.init.node_package import Package
from kraftbot.cli.init.node_scripts import without
from kraftbot.cli.init.parts import Check, Part
from kraftbot.cli.init.project import Project

MARKERS = ("package.json",)

# TypeScript 7 is no longer a library.
_TYPESCRIPT_LIBRARY = re.compile(r"[~^=]?[3-6](\.\S+)?")
_CHECK_OWN_TYPES = """\
# Unlike tsc, this checks types even if unlocked @types are too new for TypeScript.
node -e '
const ts = require("typescript");
const config = ts.getParsedCommandLineOfConfigFile("tsconfig.json", { noEmit: true }, ts.sys);
const found = ts.getPreEmitDiagnostics(ts.createProgram(config.fileNames, config.options));
const own = found.filter(({ file }) => file && !file.fileName.includes("node_modules/"));
console.log(ts.formatDiagnostics([...config.errors, ...own], ts.createCompilerHost({})));
'\
"""


def survey(project: Project) -> Part:
    package = Package(project)
    checks = [
        *_linters(package),
        *_types(package),
        *_formatter(package),
        *node_tests.checks(package),
    ]
    setup = node_setup.script(package)
    if any(check.id == "jest" for check in checks):
        setup.append(f"{node_setup.INSTALL_ASIDE} jest-junit@16")
    return Part("Node", setup, checks, programs="node_modules/.bin")


def _linters(package: Package) -> Iterator[Check]:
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


def _types(package: Package) -> Iterator[Check]:
    project, wanted = package.project, package.needs.get("typescript")
    if package.outgrown_by_typescript:
        wanted = "5"
    if wanted is None or not project.has("tsconfig.json") or _is_only_compiled(project):
        return
    if '"references"' in project.text("tsconfig.json"):
        # Only a build follows references to other projects.
        yield Check("tsc", "tsc --build --pretty false", "text")
    elif _TYPESCRIPT_LIBRARY.fullmatch(str(wanted)) and not package.is_locked:
        yield Check("tsc", _CHECK_OWN_TYPES, "text")
    else:
        yield Check("tsc", "tsc --noEmit --pretty false", "text")


def _is_only_compiled(project: Project) -> bool:
    """A release may keep tsconfig.json, and none of the sources that it compiled."""
    settings = project.text("tsconfig.json")
    sources = [
        name for name in project.find("*.ts", "*.tsx", "*.mts", "*.cts") if ".d." not in name
    ]
    return '"outDir"' in settings and not (sources or re.search('"(allow|check)Js"', settings))


def _formatter(package: Package) -> Iterator[Check]:
    if package.configures("prettier", "prettier", ".prettierrc*", "prettier.config.*"):
        modes = "--write -w --check -c --list-different -l --cache"
        kept = without(package.arguments("prettier") or [], modes, "--log-level --loglevel")
        files = " ".join(kept if any(not word.startswith("-") for word in kept) else [*kept, "."])
        run = f"prettier --check {files} 2>&1"
        yield Check("prettier", run, "files", fix=f"prettier --write {files}")
