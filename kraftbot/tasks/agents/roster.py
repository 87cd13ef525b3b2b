"""Which harness, model and key a task runs with."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kraftbot.chain.errors import hint
from kraftbot.chain.harnesses import Choice, Harness, every_harness, every_profile
from kraftbot.chain.operator import OperatorPolicy
from kraftbot.chain.tasks import AgentTask
from kraftbot.errors import Misconfiguration
from kraftbot.tasks.agents.access import Access, access_of, keep_secrets


class CannotRun(Misconfiguration):
    """The message is a clause that follows the task's path."""


@dataclass(frozen=True)
class Readiness:
    harness: str
    program: str
    found_at: Path | None
    key_setting: str
    has_key: bool


@dataclass(frozen=True)
class Agent:
    harness: Harness
    program: Path
    access: Access
    choice: Choice


class Roster:
    def __init__(self, policy: OperatorPolicy, environ: Mapping[str, str]) -> None:
        self._policy, self._environ = policy, environ
        keep_secrets(policy.harnesses, environ)

    @cached_property
    def _harnesses(self) -> dict[str, Harness]:
        return every_harness(self._policy.harnesses)

    def has_a_key(self) -> bool:
        return any(self._access(name).key for name in self._harnesses)

    def readiness(self) -> list[Readiness]:
        return [self._readiness(name) for name in self._harnesses]

    def agent_for(self, task: AgentTask) -> Agent:
        name = task.harness or self._default()
        if name not in self._harnesses:
            known = hint(name, self._harnesses)
            raise CannotRun(f"names the harness '{name}', which is not in `harnesses`. {known}")
        choice, ready = self._choice(task, name), self._readiness(name)
        if not ready.has_key:
            raise CannotRun(f"needs a key for {name}: set {ready.key_setting} on the server")
        if ready.found_at is None:
            raise CannotRun(
                f"needs the program '{ready.program}', which the server does not have: install "
                f"it, or set harnesses.{name}.program in the operator's policy.yaml"
            )
        return Agent(self._harnesses[name], ready.found_at, self._access(name), choice)

    def find(self, program: str) -> Path | None:
        # A relative entry would find a program of the checkout that `kraftbot run` stands in.
        folders = [f for f in self._environ.get("PATH", "").split(":") if f.startswith("/")]
        found = shutil.which(program, path=":".join(folders))
        return Path(found).resolve() if found else None

    def _default(self) -> str:
        everyone = self.readiness()
        if keyed := [ready for ready in everyone if ready.has_key]:
            return next((ready for ready in keyed if ready.found_at), keyed[0]).harness
        settings = ", ".join(dict.fromkeys(ready.key_setting for ready in everyone))
        raise CannotRun(f"needs a model key: set one of {settings} on the server")

    def _choice(self, task: AgentTask, harness: str) -> Choice:
        profiles = every_profile(self._policy.profiles)
        if task.profile and task.profile not in profiles:
            known = hint(task.profile, profiles)
            raise CannotRun(
                f"names the profile '{task.profile}', which is not in `profiles`. {known}"
            )
        # A profile that says nothing of this harness leaves the model to the CLI.
        usual = profiles.get(task.profile or "", {}).get(harness, Choice())
        return Choice(model=task.model or usual.model, effort=task.effort or usual.effort)

    def _readiness(self, name: str) -> Readiness:
        program, access = self._harnesses[name].program, self._access(name)
        return Readiness(name, program, self.find(program), access.key_setting, bool(access.key))

    def _access(self, name: str) -> Access:
        return access_of(name, self._harnesses[name], self._environ)
