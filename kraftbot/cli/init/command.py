"""kraftbot init"""

from pathlib import Path

from kraftbot.errors import Misconfiguration


def init(folder: Path, *, force: bool) -> None:
    raise Misconfiguration(f"Found no project that kraftbot knows in {folder}.")
