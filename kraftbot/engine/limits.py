"""How many attempts, how much time and how much money an item's work may take."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from kraftbot.chain.nodes import ExecNode
from kraftbot.chain.policy import Caps, LoopLimits
from kraftbot.chain.stages import Placed
from kraftbot.chain.tasks import ForgeTask
from kraftbot.engine.effects import Allowance
from kraftbot.engine.item import Item
from kraftbot.engine.outcomes import Usage
from kraftbot.engine.turn import Turn

T = TypeVar("T")
_DEFAULT_WAIT_MINUTES = 6 * 60


def _last_set(first: T, *later: T | None) -> T:
    return next((value for value in reversed(later) if value is not None), first)


def max_attempts(item: Item, node: ExecNode) -> int:
    attempts = _last_set(
        item.policy.default.attempts,
        _loop_entry(item, node).attempts,
        item.chain.policy.max_attempts,
        node.policy.max_attempts,
        node.fix_loop.max_attempts if node.fix_loop else None,
        item.caps.max_attempts,
    )
    return min(attempts, item.policy.maxima.max_attempts)


def wall_clock_seconds(item: Item, node: ExecNode) -> float:
    seconds = _last_set(item.policy.default.wall_clock_s, _loop_entry(item, node).wall_clock_s)
    layers = (item.chain.policy, node.policy, item.caps)
    minutes = _last_set(seconds / 60, *(caps.timeout_minutes for caps in layers))
    return 60 * min(minutes, item.policy.maxima.timeout_minutes)


def _loop_entry(item: Item, node: ExecNode) -> LoopLimits:
    return item.policy.loops.get(f"{node.id}.fix_loop", LoopLimits())


def time_cap_seconds(item: Item, placed: Placed) -> float | None:
    task = placed.task
    if isinstance(task, ForgeTask):
        # A wait holds no worker, so the chain's cap on work is not meant for it.
        default = None if task.target == "mr.external_approval" else _DEFAULT_WAIT_MINUTES
        wait = _last_set(default, _node_caps(item).time_cap_minutes, task.policy.time_cap_minutes)
        return 60 * wait if wait else None
    layers = (item.chain.policy, _node_caps(item), task.policy, item.caps)
    minutes = _last_set(item.policy.time_cap_minutes, *(caps.time_cap_minutes for caps in layers))
    return 60 * min(minutes, item.policy.maxima.time_cap_minutes)


def _node_caps(item: Item) -> Caps:
    node = item.node
    return node.policy if isinstance(node, ExecNode) else Caps()


@dataclass(frozen=True)
class _Budget:
    owner: str
    spent: Usage
    tokens: int
    usd: float

    def left(self) -> Allowance:
        usd = self.usd - (self.spent.cost_usd or 0)
        return Allowance(tokens=self.tokens - self.spent.tokens, usd=round(usd, 9))


def _budgets(item: Item, placed: Placed | None) -> Iterator[_Budget]:
    policy, maxima = item.policy, item.policy.maxima
    tokens = _last_set(policy.budget.work_item_tokens, item.chain.policy.token_budget)
    usd = _last_set(policy.budget.work_item_usd, item.chain.policy.budget_usd)
    node = item.run.node if item.run else ""
    scopes = [
        ("this item", "", Caps()),
        (f"node {node}", f"{node}.", _node_caps(item)),
        *([(f"task {placed.path}", f"{placed.path}.", placed.task.policy)] if placed else []),
    ]
    for owner, prefix, caps in scopes:
        spent = (usage for path, usage in item.spent.items() if f"{path}.".startswith(prefix))
        # The item's own policy lies over every scope: it is how a person raises a spent one.
        yield _Budget(
            owner,
            sum(spent, Usage()),
            min(_last_set(tokens, caps.token_budget, item.caps.token_budget), maxima.token_budget),
            min(_last_set(usd, caps.budget_usd, item.caps.budget_usd), maxima.budget_usd),
        )


def left(item: Item, placed: Placed | None = None) -> Allowance:
    """Of the item's own budgets. Without a task, of those that a step's tasks share."""
    parts = [budget.left() for budget in _budgets(item, placed)]
    return Allowance(tokens=min(part.tokens for part in parts), usd=min(part.usd for part in parts))


def allowance(turn: Turn, placed: Placed) -> Allowance:
    own = left(turn.item, placed)
    return own.but(usd=min(own.usd, turn.world.usd_left_today))


def spent_budget(turn: Turn, placed: Placed | None = None) -> str | None:
    """The reason to stop, if a budget that the item, or this task of it, is under is spent."""
    for budget in _budgets(turn.item, placed):
        rest, spent = budget.left(), budget.spent
        if rest.tokens <= 0:
            return f"budget: {budget.owner} has used {spent.tokens:,} of {budget.tokens:,} tokens"
        if rest.usd <= 0:
            cost = spent.cost_usd or 0
            return f"budget: {budget.owner} has spent ${cost:.2f} of ${budget.usd:.2f}"
    if turn.world.usd_left_today <= 0:
        return "budget: the operator's daily budget is spent until midnight UTC"
    return None
