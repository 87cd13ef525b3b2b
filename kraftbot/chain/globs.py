"""Path patterns, written as in .gitignore."""

from collections.abc import Callable
from functools import lru_cache


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec  # Large, and an idle server has no use for it.

    return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns).match_file
