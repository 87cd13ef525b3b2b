"""What the commands share: options, output and the way that they fail."""

import contextlib
import json
import re
import sys
from collections.abc import Coroutine, Iterator
from typing import Annotated, Any, NoReturn, TypeVar

import typer

T = TypeVar("T")
BAD_CONFIGURATION = 2
_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _item_names(incomplete: str) -> list[str]:
    from kraftbot.cli.store import item_names

    return [name for name in wait_for(item_names()) if name.startswith(incomplete)]


Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ItemId = Annotated[
    str,
    typer.Argument(
        metavar="ID",
        help="owner/repo#12, or forge:owner/repo#12 if two forges have it.",
        autocompletion=_item_names,
    ),
]


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    """Much of what is printed comes from tasks, so it may not drive the terminal."""
    typer.secho(_ESCAPES.sub("", text), err=err, **style)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2))


def fail(message: str, code: int = BAD_CONFIGURATION) -> NoReturn:
    say(message, err=True, fg="red")
    raise typer.Exit(code)


@contextlib.contextmanager
def clear_errors() -> Iterator[None]:
    from kraftbot.errors import Misconfiguration, Unavailable

    try:
        yield
    except Misconfiguration as error:
        fail(str(error))
    except (Unavailable, PermissionError) as error:
        fail(str(error), 1)


def import_logging() -> None:
    """structlog loads Rich if it can, for tracebacks that we never ask for. That is 5 MiB."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        import structlog  # noqa: F401

        del sys.modules["rich"]


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    import uvloop

    with clear_errors():
        return uvloop.run(work)
