"""From a parsed file to its model, or to errors that a person can act on."""

import re
from collections.abc import Collection
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from kraftbot.chain.document import Table, locate
from kraftbot.chain.errors import ConfigError, Invalid, Place, hint

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "string_type": "text",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "finite_number": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "tuple_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
}


def validate(model: type[M], table: Table) -> M:
    try:
        return model.model_validate(table, context={"from_file": True})
    except ValidationError as error:
        raise ConfigError(*(_problem(table, detail) for detail in error.errors())) from None


def check_keys(model: type[BaseModel], table: Table, known: Collection[str] = ()) -> None:
    """Refuse only unknown keys, for a table that may rightly be incomplete."""
    names = [*model.model_fields, *known]
    unknown = [key for key in table if key not in names and not key.startswith("x-")]
    if unknown:
        raise ConfigError(
            *((table.places[key], f"Unknown key '{key}'. {hint(key, names)}") for key in unknown)
        )


def _problem(table: Table, detail: ErrorDetails) -> tuple[Place, str]:
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, Invalid):
        return locate(table, (*detail["loc"], *cause.keys)), str(cause)
    keys = (*detail["loc"], "kind") if detail["type"].startswith("union_tag") else detail["loc"]
    name = next((key for key in reversed(keys) if isinstance(key, str)), "the file")
    return locate(table, keys), _explain(name, detail)


def _explain(name: str, detail: ErrorDetails) -> str:
    context: dict[str, Any] = detail.get("ctx", {})
    given = detail["input"]
    match detail["type"]:
        case "missing" | "union_tag_not_found":
            return f"'{name}' is missing here. Add it."
        case "literal_error" | "union_tag_invalid":
            word = str(context.get("tag", given))
            known = re.findall(r"'([^']*)'", context.get("expected") or context["expected_tags"])
            return f"'{name}' cannot be '{word}'. {hint(word, known)}"
        case "greater_than":
            return f"'{name}' must be above {context['gt']:g}."
        case kind if kind in _EXPECTED:
            entry = "Each entry of " if isinstance(detail["loc"][-1], int) else ""
            found = f", not '{given}'" if isinstance(given, str) else ""
            return f"{entry}'{name}' must be {_EXPECTED[kind]}{found}."
    return f"'{name}': {detail['msg']}."
