"""How a task went."""

from typing import Literal

from kraftbot.engine.findings import Finding
from kraftbot.values import Value

TaskStatus = Literal["done", "done_with_concerns", "failed", "needs_context"]
Status = Literal[TaskStatus, "config_error", "capped_out", "paused", "rate_limited", "waiting"]
Action = Literal["skip", "retry", "abandon"]
Role = Literal["measure", "repair", "judge", "recovery", "escalation", "gate_review", "fixer"]


class Usage(Value):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    cost_usd: float | None = None
    """None when nobody reported it: cost is never guessed."""

    @property
    def tokens(self) -> int:
        cached = self.cache_creation_input_tokens + self.cache_read_input_tokens
        return self.input_tokens + self.output_tokens + cached

    def __add__(self, other: "Usage") -> "Usage":
        sums = {key: value + getattr(other, key) for key, value in self if key != "cost_usd"}
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(**sums, cost_usd=sum(costs) if costs else None)


class Suggestion(Value):
    action: Action
    reason: str = ""

    def headline(self) -> str:
        return f"{self.action}: {self.reason}" if self.reason else self.action


class Outcome(Value):
    status: Status
    why: str = ""
    """kraftbot's own account of a status that the task did not choose."""
    concerns: str = ""
    question: str = ""
    verdict: str = ""
    suggestion: Suggestion | None = None
    commit_message: str = ""
    summary_ref: str = ""

    findings: tuple[Finding, ...] = ()
    same_as: tuple[tuple[str, str], ...] = ()
    """Pairs of a finding's own tag and the earlier tag that it claims to restate."""
    dropped: int = 0
    """Entries of `findings` that were not findings."""
    inherited: tuple[Finding, ...] = ()
    """Findings that the base has too."""
    flaky: tuple[Finding, ...] = ()
    """Tests that failed, and then passed on the same tree."""
    partial: bool = False
    """It did not look at everything, so a finding that it left out may still be there."""
    remarks: tuple[str, ...] = ()

    usage: Usage = Usage()
    model: str = ""
    abandoned_jobs: tuple[str, ...] = ()
    infrastructure: bool = False
    """It failed for reasons that are neither the code's nor the chain's."""
    retry_at: float | None = None
    """When rate limited or waiting: when to try again."""
    ended_at: float | None = None

    @property
    def succeeded(self) -> bool:
        return self.status in ("done", "done_with_concerns")

    @property
    def halts(self) -> bool:
        """No recovery and no loop can help: only a person can."""
        return self.infrastructure or self.status in ("needs_context", "config_error", "capped_out")
