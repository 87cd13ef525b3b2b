"""Parsing untrusted JSON and XML, with errors that name the cause."""

import codecs
import re
from typing import TypeVar
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from kraftbot.engine.logtext import clip
from kraftbot.tasks.reports.model import BadReport

# XML allows none of these, yet node --test and Mocha pass on what a test's message holds.
_NOT_XML = re.compile(
    rb"(?:\x1b|&\#x0*1b;|&\#0*27;)\[[\d;]*+m"
    rb"|[\x00-\x08\x0b\x0c\x0e-\x1f]|&\#x0*(?:[0-8bcef]|1[\da-f]);",
    re.IGNORECASE,
)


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
        raise _broken(name, f"{where}: {first['msg']}" if where else first["msg"], text) from error


def parse_xml(data: bytes, name: str, roots: tuple[str, ...]) -> Element:
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = _NOT_XML.sub(b"", data)
    try:
        # Default attributes multiply as entities do, so no DTD is allowed at all.
        root = ElementTree.fromstring(data.lstrip(), forbid_dtd=True)
    except DefusedXmlException as error:
        raise BadReport(f"the {name} report has a DOCTYPE, which could declare entities") from error
    except (ParseError, LookupError, ValueError) as error:  # The latter two: unknown encodings.
        raise _broken(name, str(error), text_of(data[:200])) from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # Namespaces mean nothing in these formats.
    if root.tag not in roots:
        raise BadReport(f"the {name} report starts with <{clip(root.tag, 40)}>, not <{roots[0]}>")
    return root


def line_number(written: str | int | None) -> int | None:
    """Tools write 0, -1 or nothing at all when they mean the whole file."""
    digits = str(written).strip()
    return int(digits) or None if digits.isdecimal() and len(digits) < 10 else None


def _broken(name: str, cause: str, text: str) -> BadReport:
    start = text.strip()
    if not start:
        return BadReport(f"the {name} report is empty")
    # The usual culprit is a banner or a crash on standard output, which its start gives away.
    return BadReport(f"the {name} report is not valid ({clip(cause)}); it starts {start[:60]!r}")
