"""Which pull requests run at all."""

from fnmatch import fnmatchcase

from kraftbot.chain.nodes import Chain, Filter
from kraftbot.engine.item import Item
from kraftbot.engine.pulls import Pull


def exclusion(chain: Chain, pull: Pull) -> str | None:
    """Why `when` or `unless` leaves this pull request out, if one does."""
    for key, matches in _matches(chain.when, pull).items():
        if not matches:
            return f"the chain's when.{key} does not match"
    for key, matches in _matches(chain.unless, pull).items():
        if matches:
            return f"the chain's unless.{key} matches"
    return None


def _matches(rule: Filter, pull: Pull) -> dict[str, bool]:
    matches = {
        "authors": _account(pull.author.login, pull) in {_account(a, pull) for a in rule.authors},
        "labels": not {label.lower() for label in pull.labels}.isdisjoint(
            map(str.lower, rule.labels)
        ),
        "base": any(fnmatchcase(pull.base_branch, pattern) for pattern in rule.base),
    }
    return {key: matched for key, matched in matches.items() if getattr(rule, key)}


def _account(login: str, pull: Pull) -> str:
    # People write "dependabot" for dependabot[bot], but no person may pass for a bot.
    login = login.lower().removeprefix("@")
    return login.removesuffix("[bot]") if pull.author.is_bot else login


def is_admitted(item: Item) -> bool:
    outsiders = item.policy.outsiders
    relaxed = outsiders == "run" or (outsiders == "ask_once" and item.admitted_at_serial > 0)
    return item.head.trusted or item.head.admitted or relaxed
