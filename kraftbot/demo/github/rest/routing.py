"""What a handler is given, and how it is declared."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from aiohttp import web

from kraftbot.demo.github.pull import PullRequest
from kraftbot.demo.github.records import Json, Rejected, Token, not_found
from kraftbot.demo.github.repository import Repository
from kraftbot.demo.github.site import Site

T = TypeVar("T")


def found(thing: T | None) -> T:
    if thing is None:
        raise not_found()
    return thing


def first(things: Iterable[T]) -> T:
    return found(next(iter(things), None))


@dataclass
class Call:
    site: Site
    request: web.Request
    body: Json
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    """Of the answer."""
    token: Token | None = None
    repository: Repository | None = None

    @property
    def repo(self) -> Repository:
        return found(self.repository)

    @property
    def pull(self) -> PullRequest:
        return found(self.repo.pulls.get(self.number("number")))

    @property
    def query(self) -> Mapping[str, str]:
        return self.request.query

    @property
    def bot(self) -> str:
        return self.site.app.login

    def text(self, name: str) -> str:
        return self.request.match_info[name]

    def number(self, name: str) -> int:
        return int(found(self.text(name) if self.text(name).isdecimal() else None))

    def needs(self, name: str) -> Any:
        if self.body.get(name) is None:
            raise Rejected(422, f'Invalid request.\n\n"{name}" wasn\'t supplied.')
        return self.body[name]

    @property
    def page_size(self) -> int:
        return min(int(self.query.get("per_page", 30)), 100)

    def page(self, items: Sequence[T]) -> Sequence[T]:
        number = int(self.query.get("page", 1))
        end = number * self.page_size
        if end < len(items):
            self.link_next(page=number + 1)
        return items[end - self.page_size : end]

    def link_next(self, **query: int) -> None:
        self.headers["Link"] = f'<{self.request.url.update_query(query)}>; rel="next"'


Handler = Callable[[Call], Awaitable[Any]]


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    access: str
    """`anyone`, `jwt`, `token`, or a permission on the repository that `path` is then under."""
    status: int
    handler: Handler

    @property
    def in_repository(self) -> bool:
        return "=" in self.access


class Routes(list[Route]):
    def on(self, request: str, access: str, status: int = 200) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            method, path = request.split()
            self.append(Route(method, path, access, status, handler))
            return handler

        return declare
