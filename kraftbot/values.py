"""The bases of every record."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    # Validators are built on first use, which keeps start-up short.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        # Every transition copies its item; sharing what cannot change keeps that cheap.
        return self


class State(BaseModel):
    """The base of what a transition changes, always on its own copy."""

    model_config = ConfigDict(defer_build=True)
