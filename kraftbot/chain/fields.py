"""The kinds of value that configuration files hold, and the base of their models."""

import re
import shlex
import unicodedata
from pathlib import PurePosixPath
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from kraftbot.chain.errors import Invalid, hint
from kraftbot.chain.globs import matcher
from kraftbot.values import Value

T = TypeVar("T")

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_UNITS = "s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?"
_SPAN = re.compile(rf"(\d{{1,9}}(?:\.\d+)?) *({_UNITS})(?![a-z]) *")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"&&|\|\|?|;|\$\(|`|(?<!\S)(?:\d?[<>]+|&)|^\w+=|\n(?=\s*\S)")


class Section(Value):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any, info: ValidationInfo) -> Any:
        if not (info.context and isinstance(data, dict)):
            return data
        for key in data:
            # Keys that start with x- are a place to keep YAML anchors.
            if key not in cls.model_fields and not key.startswith("x-"):
                raise Invalid(f"Unknown key '{key}'. {hint(key, cls.model_fields)}", key)
        # A key left blank is not set, which is also how `extends` takes one away.
        return {k: v for k, v in data.items() if v is not None and k in cls.model_fields}

    def exactly_one(self, first: str, second: str, what: str) -> None:
        given = [key for key in (first, second) if getattr(self, key)]
        if len(given) == 2:
            raise Invalid(f"{what} sets both '{first}' and '{second}'. Delete one.", second)
        if not given:
            raise Invalid(f"{what} needs either '{first}' or '{second}'.")


def _duration(unit: str, *, bare: bool = True) -> BeforeValidator:
    def convert(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = value.strip().lower()
        if bare and re.fullmatch(r"-?[\d._]+", text):
            return text
        if not text or _SPAN.sub("", text):
            raise Invalid(f"'{value}' is not a duration. Write it like 90s, 30m, 2h or 1d.")
        seconds = sum(float(n) * _UNIT_SECONDS[word[0]] for n, word in _SPAN.findall(text))
        return seconds / _UNIT_SECONDS[unit]

    return BeforeValidator(convert)


def _split_command(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if found := _SHELL_SYNTAX.search(_QUOTED.sub("_", value.strip())):
        syntax = "a second line" if found[0] == "\n" else f"'{found[0]}'"
        raise Invalid(f"A command runs without a shell, so {syntax} cannot work. Use 'script'.")
    try:
        return shlex.split(value.replace("\\\n", " "))
    except ValueError:
        raise Invalid("The command has a quote that is never closed.") from None


def _identifier(text: str) -> str:
    text = unicodedata.normalize("NFC", text)
    if not re.fullmatch(r"[\w-]{1,64}", text):
        raise Invalid(f"'{text}' cannot be an id. Use up to 64 letters, digits, '_' and '-'.")
    return text


def _inside_repository(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts:
        raise Invalid(f"'{text}' leads out of the repository. Give a relative path without '..'.")
    return str(path)


def _variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text) or text.startswith("KRAFT_"):
        raise Invalid(f"'{text}' cannot be set. Use letters, digits and '_', and no KRAFT_ prefix.")
    return text


def _without_blanks(value: Any) -> Any:
    return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


def _glob(text: str) -> str:
    if re.search(r"\{.*,.*\}", text):
        raise Invalid(f"Braces are not expanded in '{text}'. Write one pattern for each.")
    try:
        matcher((text,))
    except ValueError:
        raise Invalid(f"'{text}' is not a pattern. Write it as in .gitignore.") from None
    return text


_SPAN_SCHEMA = WithJsonSchema({"type": ["number", "string"]})
_TEXTS_SCHEMA = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})
_SCALAR_SCHEMA = WithJsonSchema({"type": ["string", "number", "boolean"]})

Id = Annotated[str, AfterValidator(_identifier)]
Count = Annotated[int, Field(gt=0)]
Dollars = Annotated[float, Field(ge=0)]
Seconds = Annotated[float, Field(gt=0), _duration("s"), _SPAN_SCHEMA]
Minutes = Annotated[float, Field(gt=0), _duration("m"), _SPAN_SCHEMA]
Duration = Annotated[float, Field(gt=0), _duration("s", bare=False), _SPAN_SCHEMA]
"""Seconds, under a key whose name gives no unit, so the file must."""
RepoPath = Annotated[str, AfterValidator(_inside_repository)]
Argv = Annotated[tuple[str, ...], BeforeValidator(_split_command), _TEXTS_SCHEMA]
Env = Annotated[
    dict[Annotated[str, AfterValidator(_variable_name)], Annotated[str, _SCALAR_SCHEMA]],
    BeforeValidator(_without_blanks),
]
OneOrMore = Annotated[
    tuple[T, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), _TEXTS_SCHEMA
]
Globs = OneOrMore[Annotated[str, AfterValidator(_glob)]]
