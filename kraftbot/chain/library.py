"""Named tasks, steps and nodes, and the `extends` that brings them into a chain."""

from typing import Any

from pydantic import Field

from kraftbot.chain.document import Table, overlay
from kraftbot.chain.errors import ConfigError, hint
from kraftbot.chain.fields import Section
from kraftbot.chain.nodes import ExecNode, GateNode, Node
from kraftbot.chain.tasks import AgentTask, BuiltinTask, ForgeTask, Step, SubprocessTask, Task
from kraftbot.chain.validation import check_keys

_MODELS: dict[str, tuple[type[Section], ...]] = {
    "tasks": (SubprocessTask, AgentTask, BuiltinTask, ForgeTask),
    "steps": (Step,),
    "nodes": (ExecNode, GateNode),
}
_SINGLE_TASKS = ("judge", "escalation", "auto_review")
_GROUPS = ("fix_loop", "on_failure")
# Setting one of a pair takes the inherited other away.
_ALTERNATIVES = ({"tasks", "steps"}, {"command", "script"}, {"profile", "model"})
_EXPANSION_LIMIT = 2_000
_NESTING_LIMIT = 50


class LibraryFile(Section):
    tasks: dict[str, Task] = Field(default_factory=dict)
    steps: dict[str, Step] = Field(default_factory=dict)
    nodes: dict[str, Node] = Field(default_factory=dict)


Trail = tuple[tuple[str, Table], ...]


class Library:
    def __init__(self, *files: Table) -> None:
        """Later files lie over earlier ones."""
        self._entries: dict[tuple[str, str], list[Table]] = {}
        for file in files:
            check_keys(LibraryFile, file)
            for kind in _MODELS:
                for name, entry in _named_entries(file, kind):
                    self._entries.setdefault((kind, name), []).append(entry)
        self._expansions = 0
        for (kind, name), entries in self._entries.items():
            self._resolve(kind, entries[-1], ((name, entries[-1]),))

    def expand(self, chain: Table) -> Table:
        self._expansions = 0
        return self._expand_within(chain, ())

    def _expand_within(self, table: Table, trail: Trail) -> Table:
        expanded = table.clone()
        for key, value in table.items():
            if key in _MODELS and isinstance(value, list):
                expanded[key] = [self._resolve(key, entry, trail) for entry in value]
            elif key in _SINGLE_TASKS:
                expanded[key] = self._resolve("tasks", value, trail)
            elif key in _GROUPS and isinstance(value, Table):
                expanded[key] = self._expand_within(value, trail)
        return expanded

    def _resolve(self, kind: str, entry: Any, trail: Trail) -> Any:
        if not isinstance(entry, Table):
            return entry
        self._expansions += 1
        if self._expansions > _EXPANSION_LIMIT or len(trail) > _NESTING_LIMIT:
            raise ConfigError((entry.place, "This expands to too many tasks, steps and nodes."))
        own = self._expand_within(entry, trail)
        name = entry.get("extends")
        _check_entry_keys(kind, entry)
        if name is None:
            return own
        if not isinstance(name, str):
            raise ConfigError((entry.places["extends"], "'extends' takes the name of one entry."))
        parent = self._parent(kind, name, entry)
        if any(parent is earlier for _, earlier in trail):
            cycle = " → ".join([*(earlier for earlier, _ in trail), name])
            text = f"'extends' goes in a circle: {cycle}. Delete one of them."
            raise ConfigError((entry.places["extends"], text))
        inherited = self._resolve(kind, parent, (*trail, (name, parent))).clone()
        if own.get("kind") not in (None, inherited.get("kind", own.get("kind"))):
            text = f"'{name}' is of kind {inherited['kind']}. Delete 'kind', or 'extends'."
            raise ConfigError((own.places["kind"], text))
        inherited.put("id", parent.get("id") or name, parent.place)
        return overlay(_without_alternatives(inherited, own), own)

    def _parent(self, kind: str, name: str, child: Table) -> Table:
        entries = self._entries.get((kind, name))
        if not entries:
            known = [other for other_kind, other in self._entries if other_kind == kind]
            text = f"The library's {kind} have no '{name}'. {hint(name, known)}"
            raise ConfigError((child.places["extends"], text))
        # An entry that extends its own name builds on the one that it hides.
        return entries[0] if child is entries[-1] else entries[-1]


def _named_entries(file: Table, kind: str) -> list[tuple[str, Table]]:
    section = file.get(kind) or Table(file.place)
    if not isinstance(section, Table):
        raise ConfigError((file.places[kind], f"'{kind}' must map each name to its entry."))
    for name, entry in section.items():
        if not isinstance(entry, Table):
            raise ConfigError((section.places[name], f"'{name}' must be a mapping."))
    return list(section.items())


def _check_entry_keys(kind: str, entry: Table) -> None:
    """Against every model that it might be, since it may be incomplete or its `kind` misspelt."""
    first, *others = _MODELS[kind]
    check_keys(first, entry, [key for model in others for key in model.model_fields])


def _without_alternatives(inherited: Table, own: Table) -> Table:
    kept = inherited.clone()
    for pair in _ALTERNATIVES:
        if any(own.get(key) for key in pair):
            for key in pair:
                kept.pop(key, None)
    for key in _GROUPS:
        if isinstance(kept.get(key), Table) and isinstance(own.get(key), Table):
            kept[key] = _without_alternatives(kept[key], own[key])
    return kept
