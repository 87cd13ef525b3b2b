"""The one fix loop that kraftbot and Kraft both run, and how its cycles are timed."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from tests.support.chains import kraft

FILES = {"README.md": "# Shop\n", ".gitignore": ".count\nbuild/\n"}
MOST_CYCLES = 12
OPERATOR = {"max_concurrent": 20, "default": {"attempts": MOST_CYCLES, "wall_clock_s": 3600}}

Json = dict[str, Any]
Moment = tuple[str, float]
"""An event's type and time. The two name the events of a fix loop alike."""

# Only the shell's builtins. The finding is new each time, or the loop would stop as stuck.
_MEASURE = """\
count=; [ ! -f .count ] || read -r count < .count
echo "x$count" > .count
[ "${#count}" -ge "$1" ] || printf '{"status": "done", "findings": [{"severity": "important",
  "source_plugin": "bench", "message": "Round %s"}]}' "x$count" > "$KRAFT_RESULT_PATH"
"""


def task(id: str, command: str) -> Json:
    return {"id": id, "kind": "subprocess", "command": command}


def loop(cycles: int) -> Json:
    """A node that passes after so many cycles, each of a judge, a repair and a measurement."""
    return {
        "id": "check",
        "kind": "exec",
        "tasks": [task("measure", f"sh measure.sh {cycles}")],
        "fix_loop": {"tasks": [task("mend", "true")], "judge": task("judge", "true")},
    }


def agent_like_loop(cycles: int) -> Json:
    """The same, but the repair is committed and no task leaves its sandbox fit for the next."""
    use_up = ": > /dev/shm/used"
    judge, mend = use_up, f"{use_up}; echo more >> a.txt"
    return loop(cycles) | {
        "tasks": [task("measure", f"sh -c '{use_up}; . ./measure.sh' - {cycles}")],
        "fix_loop": {
            "tasks": [task("mend", f"sh -c '{mend}'")],
            "judge": task("judge", f"sh -c '{judge}'"),
        },
    }


def project(*nodes: Json, **chain: Any) -> dict[str, str]:
    """A repository's files, with kraftbot's chain if there are nodes."""
    return {**FILES, "measure.sh": _MEASURE, **(kraft(*nodes, **chain) if nodes else {})}


def periods(history: Iterable[Moment]) -> list[float]:
    """From the start of each cycle to that of the next. The tasks' own time is left in."""
    starts = (at for type, at in history if type == "fix_cycle_started")
    return [later - earlier for earlier, later in pairwise(starts)]
