"""From a harness's definition to the command that a sandbox runs."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace

from kraftbot.chain.harnesses import PLACEHOLDER
from kraftbot.sandbox.protocol import Command, Paths
from kraftbot.tasks.agents.programs import Program
from kraftbot.tasks.agents.roster import Agent

_PROMPT_FILE = "prompt.md"
# Nothing here is looked up on PATH, which starts with folders that the pull request fills.
_START = r"""
inputs=$1 config=$2 loader=$3 last=$4
shift 4
command -p cp -R "$inputs/config" "$config"
if [ -n "$loader" ] && ! "$1" --version >/dev/null 2>&1; then
  set -- "$loader" --library-path "${loader%/*}" "$@"
fi
[ -n "$last" ] || exec "$@"

command -p mkfifo "$config/output"
"$@" <"$inputs/prompt.md" >"$config/output" &
cli=$!
while IFS= read -r line || [ -n "$line" ]; do
  printf '%s\n' "$line"
  case $line in *"$last"*) (command -p sleep 2; kill $cli) >/dev/null 2>&1 & esac
done <"$config/output"
wait $cli
"""


@dataclass(frozen=True)
class Launch:
    agent: Agent
    program: Program
    paths: Paths
    token: str
    budget_usd: float

    def command(self, base: Command, prompt: str) -> Command:
        """`base`, with the CLI to run."""
        harness, values = self.agent.harness, self._values()
        seed = {".keep": "", **harness.files}
        files = {f"config/{name}": _fill(text, values).encode() for name, text in seed.items()}
        args = [_fill(arg, values) for arg in self._args(network=base.network)]
        written = prompt.encode(errors="replace")
        return replace(
            base,
            argv=(*self._start(values["config"]), *args),
            # The harness's last, so that no chain can undo what keeps the tree's settings out.
            env={**base.env, **{name: _fill(text, values) for name, text in harness.env.items()}},
            files={**base.files, **files, _PROMPT_FILE: written},
            stdin=written,
            tools=self.program.tools,
        )

    def _start(self, config: str) -> tuple[str, ...]:
        tools, program = self.paths.tools, self.program
        loader = program.loader and f"{tools}/{program.loader}"
        cli = (f"{tools}/{part}" for part in program.argv)
        settings = (self.paths.inputs, config, loader, self.agent.harness.last_line)
        return ("/bin/sh", "-ec", _START, "sh", *settings, *cli)

    def _args(self, *, network: bool) -> tuple[str, ...]:
        harness, choice = self.agent.harness, self.agent.choice
        return (
            *harness.args,
            *(harness.model_args if choice.model else ()),
            *(harness.effort_args if choice.effort else ()),
            *harness.budget_args,
            *(harness.network_args if network else harness.offline_args),
        )

    def _values(self) -> dict[str, str]:
        paths, choice = self.paths, self.agent.choice
        results = posixpath.dirname(paths.result)
        return {
            "endpoint": paths.endpoint + ("/v1" if self.agent.access.provider == "openai" else ""),
            "token": self.token,
            "model": choice.model or "",
            "effort": choice.effort or "",
            "budget_usd": f"{max(self.budget_usd, 0.0001):.4f}",
            "prompt_file": f"{paths.inputs}/{_PROMPT_FILE}",
            # Beside the result file, since that folder is new for each run, and HOME is not.
            "config": f"{results}/config",
            "inputs": paths.inputs,
            "results": results,
            "tree": paths.tree,
            "home": paths.home,
        }


def _fill(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: values[found[1]], template)
