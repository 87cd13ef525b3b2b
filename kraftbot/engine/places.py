"""The files and lines that a traceback or a log mentions."""

import re

_PLACE = re.compile(
    r"""
      File\ "([^"\n]++)",\ line\ (\d{1,9})                      # Python
    | ^([^\s:][^:\n]*+):(\d{1,9}):\ (?:\w*+$|in\ )              # pytest, spaces and all
    | \(((?:file://)?/[^():\n]++):(\d{1,9}):\d++\)              # a JavaScript frame, likewise
    | (?<![^\s('"])((?:file://)?[^\s('":]++)[:(](\d{1,9})\b
    """,
    re.VERBOSE | re.MULTILINE,
)


def places(text: str) -> list[tuple[str, int]]:
    """Whatever looks like a file and a line in it, the innermost frame first."""
    pairs = ([group for group in match.groups() if group] for match in _PLACE.finditer(text))
    found = [(path, int(line)) for path, line in pairs if "." in path]
    # Python alone prints the innermost frame last.
    return found[::-1] if any(path.endswith(".py") for path, _ in found) else found
