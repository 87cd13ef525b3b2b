"""Shorthand for the many fields that are required and that nobody reads."""

import time
from typing import Any

from kraftbot.demo.github.records import Json

LONG_AGO = 1_600_000_000


def moment(at: float) -> str:
    """GitHub tells the time to the second."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def times(created: float = LONG_AGO, updated: float | None = None) -> Json:
    return {"created_at": moment(created), "updated_at": moment(updated or created)}


def node(kind: str, id: int) -> Json:
    return {"id": id, "node_id": f"{kind}_{id}"}


def each(names: str, value: Any) -> Json:
    return dict.fromkeys(names.split(), value)


def urls(base: str, names: str) -> Json:
    return {f"{name}_url": f"{base}/{name}" for name in names.split()}


def links(base: str, names: str) -> Json:
    return {"_links": each(names, {"href": base})}
