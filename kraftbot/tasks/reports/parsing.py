"""Parsing untrusted text and JSON, with errors that name the cause."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from kraftbot.engine.logtext import clip
from kraftbot.tasks.reports.model import BadReport


class Json(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True
    )


_Model = TypeVar("_Model", bound=Json)


def text_of(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def parse_json(model: type[_Model], text: str, name: str) -> _Model:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"]))
        raise broken(name, f"{where}: {first['msg']}" if where else first["msg"], text) from error


def line_number(written: str | int | None) -> int | None:
    """Tools write 0, -1 or nothing at all when they mean the whole file."""
    digits = str(written).strip()
    return int(digits) or None if digits.isdecimal() and len(digits) < 10 else None


def broken(name: str, cause: str, text: str) -> BadReport:
    start = text.strip()
    if not start:
        return BadReport(f"the {name} report is empty")
    # The usual culprit is a banner or a crash on standard output, which its start gives away.
    return BadReport(f"the {name} report is not valid ({clip(cause)}); it starts {start[:60]!r}")
