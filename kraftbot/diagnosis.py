"""What one of `kraftbot doctor`'s checks found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    level: Literal["ok", "warning", "failure"]
    subject: str
    found: str
    mend: str = ""
