"""Parsing untrusted XML, with errors that name the cause."""

import codecs
import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from kraftbot.engine.logtext import clip
from kraftbot.tasks.reports.model import BadReport
from kraftbot.tasks.reports.parsing import broken, text_of

# XML allows none of these, yet node --test and Mocha pass on what a test's message holds.
_NOT_XML = re.compile(
    rb"(?:\x1b|&\#x0*1b;|&\#0*27;)\[[\d;]*+m"
    rb"|[\x00-\x08\x0b\x0c\x0e-\x1f]|&\#x0*(?:[0-8bcef]|1[\da-f]);",
    re.IGNORECASE,
)


def parse_xml(data: bytes, name: str, roots: tuple[str, ...]) -> Element:
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = _NOT_XML.sub(b"", data)
    try:
        # Default attributes multiply as entities do, so no DTD is allowed at all.
        root = ElementTree.fromstring(data.lstrip(), forbid_dtd=True)
    except DefusedXmlException as error:
        raise BadReport(f"the {name} report has a DOCTYPE, which could declare entities") from error
    except (ParseError, LookupError, ValueError) as error:  # The latter two: unknown encodings.
        raise broken(name, str(error), text_of(data[:200])) from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # Namespaces mean nothing in these formats.
    if root.tag not in roots:
        raise BadReport(f"the {name} report starts with <{clip(root.tag, 40)}>, not <{roots[0]}>")
    return root
