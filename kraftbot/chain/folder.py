"""Reading .kraft/ from a folder on disk, for commands that people run by hand."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from kraftbot.chain.document import SIZE_LIMIT
from kraftbot.chain.errors import ConfigError, Place
from kraftbot.chain.loading import FOLDER, RULE_FILES, Rules, load_rules
from kraftbot.chain.operator import Operator

_CHAIN = f"{FOLDER}/chain.yaml"


def read_folder(folder: Path, chain: Path | None = None) -> dict[str, bytes]:
    """The rule files in `folder`, with the file `chain` in the place of its own chain."""
    paths = (
        path for path in sorted(folder.rglob("*")) if path.suffix in RULE_FILES and path.is_file()
    )
    files = {f"{FOLDER}/{path.relative_to(folder).as_posix()}": _read(path) for path in paths}
    if chain:
        files.pop(f"{FOLDER}/chain.yml", None)
        files[_CHAIN] = _read(chain)
    return files


def check_files(files: Mapping[str, bytes], operator: Operator, chain: Path | None = None) -> Rules:
    """Like `load_rules`, but an error in `chain` names that file."""
    try:
        return load_rules(files, operator)
    except ConfigError as error:
        renamed = (
            (replace(place, file=str(chain)) if chain and place.file == _CHAIN else place, text)
            for place, text in error.problems
        )
        raise ConfigError(*renamed) from None


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise ConfigError((Place(str(path)), f"It cannot be read: {error.strerror}.")) from None
