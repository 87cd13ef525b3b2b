"""How much a finding matters, most first."""

from typing import Literal, get_args

Severity = Literal["critical", "important", "minor"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
