"""Policy: the shipped defaults, under the operator's file, under the repository's."""

from typing import Literal, Self

from pydantic import Field, model_validator

from kraftbot.chain.errors import Invalid
from kraftbot.chain.fields import (
    Count,
    Dollars,
    Duration,
    Globs,
    Minutes,
    OneOrMore,
    Seconds,
    Section,
)
from kraftbot.chain.severity import Severity


class Caps(Section):
    """The `policy` of a chain, a node, a task or an item."""

    max_attempts: Count | None = None
    """How many repairs a fix loop may make."""
    timeout_minutes: Minutes | None = None
    """A fix loop's wall clock."""
    time_cap_minutes: Minutes | None = None
    """How long one run of a task may take."""
    token_budget: Count | None = None
    """Tokens that all the tasks in this scope may use, over the item's life."""
    budget_usd: Dollars | None = None
    """Dollars that all the tasks in this scope may cost, over the item's life."""


class Maxima(Section):
    """What no repository and no item may exceed."""

    max_attempts: Count = 10
    timeout_minutes: Minutes = 240
    time_cap_minutes: Minutes = 240
    token_budget: Count = 20_000_000
    budget_usd: Dollars = 10

    def exceeded_by(self, caps: Caps) -> list[str]:
        return [key for key, value in caps if value is not None and value > getattr(self, key)]

    def refusal(self, key: str) -> str:
        return f"The operator allows at most {getattr(self, key):,.10g} for {key}. Lower it."


class LoopLimits(Section):
    attempts: Count | None = None
    wall_clock_s: Seconds | None = None


class DefaultLimits(Section):
    attempts: Count = 3
    wall_clock_s: Seconds = 3600


class FindingsPolicy(Section):
    loop_severities: OneOrMore[Severity] = ("critical", "important")
    """The severities that open a fix loop."""


class Budget(Section):
    work_item_usd: Dollars = 10
    work_item_tokens: Count = 20_000_000
    daily_usd: Dollars = 50
    """For all items together, by UTC day. The operator's alone."""


class CommitStyle(Section):
    prefix: str = ""
    """Put before each subject, such as 'fix: '."""
    sign_off: bool = False
    """Add a Signed-off-by line."""


class CiPolicy(Section):
    reruns: int = Field(default=2, ge=0, le=2)
    """How often a workflow that the infrastructure broke is rerun on one head."""
    backoff: Duration = 300
    """The wait before a second rerun, or before one that a rate limit caused."""
    grace: Duration = 120
    """How long to wait for checks to register, and for a cancelled run's successor."""
    settle: Duration = 10
    """How long after a head arrives its checks are not yet taken to be all there."""
    infrastructure_patterns: OneOrMore[str] = ()
    """More text that marks a failing step as the infrastructure's fault."""


class Policy(Section):
    default: DefaultLimits = DefaultLimits()
    """The limits of a fix loop that `loops` does not name."""
    loops: dict[str, LoopLimits] = Field(default_factory=dict)
    """Limits by loop, under keys like 'verify.fix_loop'."""
    findings: FindingsPolicy = FindingsPolicy()
    budget: Budget = Budget()
    time_cap_minutes: Minutes = 60
    """How long a task may run when its chain does not say."""
    rate_limit_retries: int = Field(default=5, ge=0, le=100)
    """How often in a row an item waits out a model's rate limit before it stops."""
    push: Literal["auto", "ask", "never"] = "auto"
    """Whether repairs that held are pushed, offered until '/kraft push', or only offered."""
    protected_paths: Globs = ()
    """What no repair may change, besides .kraft/ and the forge's workflow folder."""
    outsiders: Literal["ask", "ask_once", "run"] = "ask"
    """Whether an outsider's head waits for '/kraft start': each one, the first, or none."""
    commits: CommitStyle = CommitStyle()
    ci: CiPolicy = CiPolicy()
    maxima: Maxima = Maxima()
    """The operator's alone."""

    @model_validator(mode="after")
    def _loops_are_named_in_full(self) -> Self:
        for key in self.loops:
            if not key.endswith(".fix_loop"):
                raise Invalid(f"A loop is named like '{key}.fix_loop'.", "loops", key)
        return self
