"""Errors that name file, line and mend: their reader may have only a comment to go on."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from kraftbot.errors import Misconfiguration

_MOST_PROBLEMS = 20


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class ConfigError(Misconfiguration):
    def __init__(self, *problems: tuple[Place, str]) -> None:
        self.problems = sorted(set(problems))[:_MOST_PROBLEMS]
        super().__init__("\n".join(f"{place}: {text}" for place, text in self.problems))


class Invalid(ValueError):
    """Raised by a model's validator, with the keys that lead from it to the fault."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys = keys


def hint(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    choices = list(known)
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Use one of: {', '.join(choices)}." if choices else "There are none to choose from."
