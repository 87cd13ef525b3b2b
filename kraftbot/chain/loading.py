"""Reading a repository's .kraft/ into the rules that an item runs by."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files as package_files
from typing import Any

from pydantic import Field

from kraftbot.chain.document import Table, is_written, locate, overlay, parse
from kraftbot.chain.errors import ConfigError, Place, hint
from kraftbot.chain.library import Library
from kraftbot.chain.nodes import Chain
from kraftbot.chain.operator import Operator, OperatorPolicy
from kraftbot.chain.policy import Caps, DefaultLimits, LoopLimits, Maxima, Policy
from kraftbot.chain.tasks import AgentTask, ForgeTask
from kraftbot.chain.validation import validate
from kraftbot.values import Value

FOLDER = ".kraft"
RULE_FILES = (".yaml", ".yml", ".md")
_SHIPPED = package_files("kraftbot.chain") / "shipped"
_OPERATORS_ALONE = [
    *((key,) for key in OperatorPolicy.model_fields if key not in Policy.model_fields),
    ("maxima",),
    ("budget", "daily_usd"),
]

Keys = tuple[str | int, ...]
Problem = tuple[Place, str]


class Rules(Value):
    chain: Chain
    policy: Policy
    skills: dict[str, str] = Field(default_factory=dict)
    """The text of each skill that the chain names."""
    shipped: bool = False
    """The repository has no chain of its own."""


def load_rules(files: Mapping[str, bytes], operator: Operator) -> Rules:
    """`files` holds what is under .kraft/, by path from the repository's root."""
    written = _find(files, "chain")
    library = Library(_shipped("library"), *filter(None, [_find(files, "library")]))
    table = library.expand(_shipped("chain") if written is None else written)
    chain = validate(Chain, table)
    if not chain.nodes:
        raise ConfigError((locate(table, ["nodes"]), "The chain has no nodes. Add one."))

    own_policy = _find(files, "policy") or Table(Place(f"{FOLDER}/policy.yaml"))
    policy = _effective_policy(own_policy, operator, untested=written is None)
    skills = _skills(files)
    problems = [
        *_policy_problems(own_policy, policy, chain),
        *(_chain_excesses(table, chain, policy.maxima) if written else ()),
        *_unknown_skills(table, chain, skills),
    ]
    if problems:
        raise ConfigError(*problems)
    used = {part.skill for _, part in _parts(chain) if isinstance(part, AgentTask) and part.skill}
    return Rules(
        chain=chain,
        policy=policy,
        skills={name: skills[name] for name in sorted(used)},
        shipped=written is None,
    )


def _find(files: Mapping[str, bytes], stem: str) -> Table | None:
    found = [name for end in ("yaml", "yml") if (name := f"{FOLDER}/{stem}.{end}") in files]
    if len(found) > 1:
        raise ConfigError((Place(found[1]), f"{found[0]} exists too. Keep one of them."))
    return parse(found[0], files[found[0]]) if found else None


@cache
def _shipped(stem: str) -> Table:
    return parse(f"(shipped) {stem}.yaml", (_SHIPPED / f"{stem}.yaml").read_bytes())


@cache
def _shipped_skills() -> dict[str, str]:
    skills = (_SHIPPED / "skills").iterdir()
    return {skill.name.removesuffix(".md"): skill.read_text("utf-8") for skill in skills}


def _skills(files: Mapping[str, bytes]) -> dict[str, str]:
    skills = dict(_shipped_skills())
    for path, data in files.items():
        name = path.removeprefix(f"{FOLDER}/skills/")
        if name != path and name.endswith(".md"):
            name = name.removesuffix("/SKILL.md").removesuffix(".md")
            skills[name] = data.decode("utf-8-sig", errors="replace")
    return skills


def _effective_policy(own: Table, operator: Operator, *, untested: bool) -> Policy:
    for keys in _OPERATORS_ALONE:
        if is_written(own, keys):
            text = f"Only the operator's policy may set '{keys[-1]}'. Delete it here."
            raise ConfigError((locate(own, keys), text))
    below = operator.written.clone()
    for key in below.keys() - Policy.model_fields.keys():
        del below[key]
    # Nothing tests the shipped chain's repairs, so they are offered rather than pushed.
    if untested and operator.policy.push == "auto":
        below.put("push", "ask", own.place)
    policy = validate(Policy, overlay(below, own))
    protected = dict.fromkeys([*operator.policy.protected_paths, *policy.protected_paths])
    return policy.but(
        protected_paths=tuple(protected),
        maxima=operator.policy.ceilings(),
        budget=policy.budget.but(daily_usd=operator.policy.budget.daily_usd),
    )


def _policy_problems(own: Table, policy: Policy, chain: Chain) -> Iterator[Problem]:
    loops = [f"{node.id}.fix_loop" for node in chain.exec_nodes() if node.fix_loop]
    for name in own.get("loops") or ():
        if name not in loops:
            yield locate(own, ["loops", name]), f"There is no loop '{name}'. {hint(name, loops)}"
    for keys, cap, value in _capped_settings(policy):
        if is_written(own, keys) and value > getattr(policy.maxima, cap):
            yield locate(own, keys), policy.maxima.refusal(cap)


def _capped_settings(policy: Policy) -> Iterator[tuple[tuple[str, ...], str, float]]:
    yield ("budget", "work_item_usd"), "budget_usd", policy.budget.work_item_usd
    yield ("budget", "work_item_tokens"), "token_budget", policy.budget.work_item_tokens
    yield ("time_cap_minutes",), "time_cap_minutes", policy.time_cap_minutes
    limits: dict[tuple[str, ...], DefaultLimits | LoopLimits] = {("default",): policy.default}
    limits |= {("loops", name): loop for name, loop in policy.loops.items()}
    for keys, loop in limits.items():
        yield (*keys, "attempts"), "max_attempts", loop.attempts or 0
        yield (*keys, "wall_clock_s"), "timeout_minutes", (loop.wall_clock_s or 0) / 60


def _chain_excesses(table: Table, chain: Chain, maxima: Maxima) -> Iterator[Problem]:
    for keys, part in _parts(chain):
        if caps := getattr(part, "policy", None):
            # A wait on the forge holds nothing, so it may be as long as it likes.
            waits = isinstance(part, ForgeTask)
            for key in maxima.exceeded_by(caps.but(time_cap_minutes=None) if waits else caps):
                yield locate(table, (*keys, "policy", key)), maxima.refusal(key)
        if keys[-1:] == ("fix_loop",):
            for key in maxima.exceeded_by(Caps(max_attempts=part.max_attempts)):
                yield locate(table, (*keys, key)), maxima.refusal(key)


def _unknown_skills(table: Table, chain: Chain, skills: Mapping[str, str]) -> Iterator[Problem]:
    for keys, part in _parts(chain):
        if isinstance(part, AgentTask) and part.skill and part.skill not in skills:
            text = f"There is no {FOLDER}/skills/{part.skill}.md. {hint(part.skill, skills)}"
            yield locate(table, (*keys, "skill")), text


def _parts(part: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Every section of a chain, with the keys that lead to it."""
    if isinstance(part, Value):
        yield keys, part
        for key, value in part:
            yield from _parts(value, (*keys, key))
    elif isinstance(part, tuple):
        for index, value in enumerate(part):
            yield from _parts(value, (*keys, index))
