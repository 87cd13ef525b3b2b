"""Path patterns, written as in .gitignore."""

from collections.abc import Callable
from functools import lru_cache

from pathspec import GitIgnoreSpec


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns).match_file
