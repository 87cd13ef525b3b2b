"""What a benchmark reports: kraftbot's figure, what it is held against, and the target."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

HEADING = "| Measure | kraftbot | Beside | Ratio | Target |\n|---|---|---|---|---|"
MIB = 2**20
_SCALES = {"ms": 1000, "µs": 10**6, "MiB": 1 / MIB, "KiB": 1 / 1024, "%": 100}


@dataclass(frozen=True)
class Row:
    """Figures are in seconds, bytes and fractions, whatever `unit` they are shown in."""

    measure: str
    ours: float
    unit: str = ""
    beside: tuple[str, float] | None = None
    at_most: float | None = None
    at_least: float | None = None
    """The bounds are on the ratio, or on our figure if there is nothing beside it."""
    remark: str = ""

    def __str__(self) -> str:
        cells = [self.measure, self._shown(self.ours), "", "", self._target() + self.remark]
        if self.beside:
            name, theirs = self.beside
            cells[2:4] = f"{name}: {self._shown(theirs)}", _number(self.ours / theirs)
        return f"| {' | '.join(cells)} |"

    def _shown(self, figure: float) -> str:
        return f"{_number(figure * _SCALES.get(self.unit, 1))} {self.unit}".strip()

    def _target(self) -> str:
        judged = self.ours / self.beside[1] if self.beside else self.ours
        show = _number if self.beside else self._shown
        if self.at_most is not None:
            return f"≤ {show(self.at_most)}, {_verdict(judged <= self.at_most)}"
        if self.at_least is not None:
            return f"≥ {show(self.at_least)}, {_verdict(judged >= self.at_least)}"
        return ""


async def interleaved(rounds: int, *contenders: Callable[[], Awaitable[T]]) -> list[list[T]]:
    """Each one's results. They take turns, so that a busy moment costs them all alike."""
    results: list[list[T]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, own in zip(contenders, results, strict=True):
            own.append(await contender())
    return results


def _number(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"
