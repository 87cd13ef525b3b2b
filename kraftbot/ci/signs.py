"""The patterns of `signs.yaml`, compiled."""

import re
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal

import yaml
from pydantic import BeforeValidator

from kraftbot.values import Value

Cause = Literal["infrastructure", "code", "superseded", "neither", "cancelled"]


def _any_of(patterns: list[str]) -> str:
    return "|".join(patterns)


_Exact = Annotated[re.Pattern[str], BeforeValidator(_any_of)]
_AnyCase = Annotated[re.Pattern[str], BeforeValidator(lambda each: f"(?i:{_any_of(each)})")]


class Sign(Value):
    cause: Cause
    heard_from: Literal["runner", "setup", "tool"]
    patterns: _AnyCase
    rate_limited: bool = False
    once: bool = False


class Signs(Value):
    signs: tuple[Sign, ...]
    aftermath: _AnyCase
    failures: _Exact
    complaints: _AnyCase


@cache
def shipped_signs() -> Signs:
    source = files("kraftbot.ci").joinpath("signs.yaml").read_text(encoding="utf-8")
    return Signs.model_validate(yaml.safe_load(source))
