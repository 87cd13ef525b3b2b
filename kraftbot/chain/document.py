"""YAML as mappings and lists that remember where each entry was written.

Scalars stay text and the models convert them, so `id: no` and `image: 3.10` mean what they say.
"""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from kraftbot.chain.errors import ConfigError, Place

SIZE_LIMIT = 256 * 1024
_ENTRY_LIMIT = 20_000
_DEPTH_LIMIT = 40
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


class Table(dict[str, Any]):
    def __init__(self, place: Place) -> None:
        super().__init__()
        self.place = place
        self.places: dict[str, Place] = {}

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key] = value
        self.places[key] = place

    def clone(self) -> "Table":
        twin = Table(self.place)
        twin.update(self)
        twin.places.update(self.places)
        return twin


def overlay(below: Table, above: Table) -> Table:
    """Mappings merge; anything else replaces what lies below."""
    merged = below.clone()
    merged.place = above.place
    for key, value in above.items():
        under = below.get(key)
        both_tables = isinstance(under, Table) and isinstance(value, Table)
        merged.put(key, overlay(below[key], value) if both_tables else value, above.places[key])
    return merged


def locate(table: Table, keys: Iterable[str | int]) -> Place:
    """Where the deepest of `keys` that exists was written."""
    place = table.place
    entry: Any = table
    for key in keys:
        if isinstance(entry, Table) and isinstance(key, str) and key in entry:
            place, entry = entry.places[key], entry[key]
        elif isinstance(entry, list) and isinstance(key, int):
            entry = entry[key]
            place = entry.place if isinstance(entry, Table) else place
    return place


def is_written(table: Table, keys: Iterable[str]) -> bool:
    entry: Any = table
    for key in keys:
        entry = entry.get(key) if isinstance(entry, Table) else None
    return entry is not None


def parse(file: str, data: bytes) -> Table:
    if len(data) > SIZE_LIMIT:
        raise ConfigError((Place(file), f"The file is over {SIZE_LIMIT // 1024} KB. Shorten it."))
    try:
        _check_depth(file, data)
        # libyaml, because PyYAML's own scanner refuses `{message: Ready?}`.
        root = yaml.compose(data, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        raise ConfigError(_syntax_problem(file, data, error)) from None
    except yaml.reader.ReaderError as error:
        place = Place(file, data.count(b"\n", 0, error.position) + 1)
        raise ConfigError((place, "This is not plain text. Save the file as UTF-8.")) from None
    document = _Builder(file).build(root, depth=0) if root else None
    if document is None:
        return Table(Place(file))
    if not isinstance(document, Table):
        raise ConfigError((Place(file), "The file must hold 'key: value' lines at its top."))
    return document


def _check_depth(file: str, data: bytes) -> None:
    """Before composing, which recurses in C and has no limit of its own."""
    depth = 0
    for event in yaml.parse(data, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEPTH_LIMIT:
            place = Place(file, event.start_mark.line + 1 if event.start_mark else 1)
            raise ConfigError((place, f"The file nests over {_DEPTH_LIMIT} levels deep."))


def _syntax_problem(file: str, data: bytes, error: yaml.MarkedYAMLError) -> tuple[Place, str]:
    mark = error.problem_mark or error.context_mark
    place = Place(file, mark.line + 1 if mark else 1)
    problem = error.problem or ""
    if re.match(rb"[ -]*\t", b"".join(data.splitlines()[place.line - 1 : place.line])):
        return place, "YAML does not allow a tab here. Use spaces."
    if "mapping values are not allowed" in problem:
        return place, "A ': ' is out of place. Check the indentation, or put the value in quotes."
    if "alias" in f"{error.context} {problem}":
        return place, "A value that starts with * is an alias. If it is not one, put it in quotes."
    opened = error.context_mark
    context = f"{error.context} from line {opened.line + 1}, " if opened and error.context else ""
    return place, f"This is not valid YAML: {context}{problem}."


class _Builder:
    def __init__(self, file: str) -> None:
        self._file = file
        self._entries = 0

    def build(self, node: yaml.Node, depth: int) -> Any:
        # An alias counts each time it is used, which is what stops a bomb.
        self._entries += 1
        if self._entries > _ENTRY_LIMIT or depth > _DEPTH_LIMIT:
            limits = f"{_ENTRY_LIMIT:,} entries or {_DEPTH_LIMIT} levels"
            raise self._error(node, f"The file expands to over {limits}. Use fewer aliases.")
        if isinstance(node, yaml.MappingNode):
            return self._table(node, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(child, depth + 1) for child in node.value]
        if "\0" in node.value:
            raise self._error(node, "A value may not hold a NUL character.")
        return None if node.tag == _NULL else node.value

    def _table(self, node: yaml.MappingNode, depth: int) -> Table:
        table = Table(self._place(node))
        merged: list[Table] = []
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "A key must be plain text. Put '{{ }}' values in quotes.")
            if key.tag == _MERGE:
                merged += self._merge_sources(value, depth)
            elif key.value in table:
                first = table.places[key.value].line
                raise self._error(key, f"'{key.value}' is already set on line {first}. Keep one.")
            else:
                table.put(key.value, self.build(value, depth), self._place(key))
        for source in merged:
            for name in [name for name in source if name not in table]:
                table.put(name, source[name], source.places[name])
        return table

    def _merge_sources(self, node: yaml.Node, depth: int) -> list[Table]:
        built = self.build(node, depth)
        sources = built if isinstance(built, list) else [built]
        if not all(isinstance(source, Table) for source in sources):
            raise self._error(node, "'<<' takes a mapping, or a list of mappings.")
        return sources

    def _place(self, node: yaml.Node) -> Place:
        return Place(self._file, node.start_mark.line + 1)

    def _error(self, node: yaml.Node, text: str) -> ConfigError:
        return ConfigError((self._place(node), text))
