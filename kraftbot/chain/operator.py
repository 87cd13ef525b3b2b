"""The operator's policy.yaml: a policy, and the settings that no repository may touch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from kraftbot.chain.document import Table, parse
from kraftbot.chain.errors import Place
from kraftbot.chain.fields import Count, Duration, Section
from kraftbot.chain.harnesses import Harnesses, Price, Profiles, check_profiles
from kraftbot.chain.policy import DefaultLimits, LoopLimits, Maxima, Policy
from kraftbot.chain.validation import validate

_DAY = 86400


class TaskLimits(Section):
    memory_mb: Count = 4096
    processes: Count = 1024
    disk_mb: Count = 20480
    log_mb: Count = 64


class Retention(Section):
    workspaces: Duration = 3 * _DAY
    """How long an idle item keeps its workspace."""
    mirrors: Duration = 30 * _DAY
    """How long an idle repository keeps its mirror."""
    logs: Duration = 30 * _DAY
    """How long task logs and result files are kept."""
    items: Duration = 90 * _DAY
    """How long a closed pull request's item and events are kept."""
    deliveries: Duration = 8 * _DAY
    """How long a delivery is known as seen. Keep it above the forge's redelivery window."""


class OperatorPolicy(Policy):
    max_concurrent: Count = 4
    """How many items may run tasks at once."""
    task_limits: TaskLimits = TaskLimits()
    retention: Retention = Retention()
    harnesses: Harnesses = Field(default_factory=dict)
    """Further coding CLIs, and changes to the shipped ones."""
    profiles: Profiles = Field(default_factory=dict)
    """For each profile and harness, a model and an effort."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """By the model's name, where * stands for any text. The first that matches counts."""

    @model_validator(mode="after")
    def _profiles_name_harnesses(self) -> Self:
        check_profiles(self.profiles, self.harnesses)
        return self

    def ceilings(self) -> Maxima:
        """The maxima, where one that is not written rises to the operator's own default."""
        loops: list[DefaultLimits | LoopLimits] = [self.default, *self.loops.values()]
        own = {
            "max_attempts": max(loop.attempts or 0 for loop in loops),
            "timeout_minutes": max(loop.wall_clock_s or 0 for loop in loops) / 60,
            "time_cap_minutes": self.time_cap_minutes,
            "token_budget": self.budget.work_item_tokens,
            "budget_usd": self.budget.work_item_usd,
        }
        unwritten = own.keys() - self.maxima.model_fields_set
        return self.maxima.but(**{k: max(own[k], getattr(self.maxima, k)) for k in unwritten})


@dataclass(frozen=True)
class Operator:
    policy: OperatorPolicy = field(default_factory=OperatorPolicy)
    written: Table = field(default_factory=lambda: Table(Place("policy.yaml")))
    """The file as parsed, for a repository's policy to lie over."""


def load_operator(home: Path) -> Operator:
    for path in (home / "policy.yaml", home / "policy.yml"):
        if path.exists():
            written = parse(str(path), path.read_bytes())
            return Operator(validate(OperatorPolicy, written), written)
    return Operator()
