"""Reading a forge's JSON into models, and fitting text to its fields."""

from datetime import datetime
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from kraftbot.errors import Refused, Unavailable
from kraftbot.values import Value

M = TypeVar("M", bound=BaseModel)


def _epoch(moment: object) -> object:
    return datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment


Time = Annotated[float, BeforeValidator(_epoch)]


class Numbered(Value):
    id: int


class Rejected(Refused):
    """A refusal, for the few callers that tell one status from another."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def parse(model: type[M], data: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # Such as a proxy's page. Pydantic's own message would quote it, tokens and all.
        where = ".".join(map(str, error.errors()[0]["loc"])) or "its body"
        raise Unavailable(f"the forge's answer is not as described, at {where}") from None


def parse_list(model: type[M], data: object) -> list[M]:
    if not isinstance(data, list):
        raise Unavailable("the forge's answer is not a list")
    return [parse(model, entry) for entry in data]


def cut(text: str, limit: int) -> str:
    """To `limit` bytes, which is safe whether the forge counts those or characters."""
    encoded, mark = text.encode(errors="replace"), "…"
    if len(encoded) <= limit:
        return encoded.decode()
    return encoded[: limit - len(mark.encode())].decode(errors="ignore") + mark
