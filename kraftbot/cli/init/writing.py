"""The text of chain.yaml. It has no braces or quotes, so that YAML formatters leave it alone."""

import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence

from kraftbot.cli.init.parts import Check, Part

_NEEDS_A_SHELL = re.compile(r"[\n$*?{<>~]|^\w+=")
_NEEDS_QUOTES = re.compile(r"\n|: | #|:$|^[^\w.]")

_CHAIN = """\
# What kraftbot does with each pull request. Try it with `kraftbot run`.
id: pull-request

# Runs with network before the first task, and again when a manifest or lock file changes.
{setup}

nodes:
  - id: verify
    kind: exec
    steps:
      # These run side by side, with no network. With a `report`, what the base branch has too
      # and tests that pass on a second try hold nothing up. A `fix` is tried before any agent.
      - id: check
        tasks:
{tasks}

{agents}
"""
_AGENTS = """\
  - id: review
    tasks:
      - id: read
        extends: code_review
fix_loop:
  tasks:
    - id: mend
      extends: repair
  judge:
    id: judge
    extends: strict_judge"""
_AGENTS_ON = "# An agent reviews the change, another repairs what is found, and a third judges."
_AGENTS_OFF = "# For an agent's review and repairs, set a model key and uncomment the rest."


def chain_text(parts: Sequence[Part], *, agents: bool) -> str:
    setup = "\n".join(line for part in parts for line in _setup(part))
    tasks = "\n".join(_task(part, check) for part in parts for check in part.checks)
    rest = f"{_AGENTS_ON}\n{_AGENTS}"
    if not agents:
        rest = f"{_AGENTS_OFF}\n{textwrap.indent(_AGENTS, '# ')}"
    return _CHAIN.format(
        setup=_entry("setup", setup),
        tasks=textwrap.indent(tasks, " " * 10),
        agents=textwrap.indent(rest, " " * 4),
    )


def _setup(part: Part) -> list[str]:
    if part.folder == ".":
        return part.setup
    return ["(", *(f"  {line}" for line in [f"cd {shlex.quote(part.folder)}", *part.setup]), ")"]


def _task(part: Part, check: Check) -> str:
    id = check.id if part.folder == "." else re.sub(r"[^\w-]", "-", f"{part.folder}-{check.id}")
    return f"- id: {id}\n" + textwrap.indent("\n".join(_keys(part, check)), "  ")


def _keys(part: Part, check: Check) -> Iterator[str]:
    run, fix = check.run, check.fix
    yield "kind: subprocess"
    if part.folder != ".":
        yield _entry("cwd", part.folder)
        # Only the root's own programs are on PATH.
        if part.programs:
            run = f'PATH="$PWD/{part.programs}:$PATH"\n{run}'
            fix = fix and f"{part.programs}/{fix}"
    yield _entry("script" if _NEEDS_A_SHELL.search(run) else "command", run)
    if check.format:
        yield f"report:\n  format: {check.format}"
    else:
        yield "# With no `report`, a failure counts even if the base branch has it too."
    if check.report_path:
        yield f"  path: {check.report_path}"
    if fix:
        yield _entry("fix", fix)


def _entry(key: str, text: str) -> str:
    if _NEEDS_QUOTES.search(text):
        return f"{key}: |\n{textwrap.indent(text, '  ')}"
    return f"{key}: {text}"
