"""Review threads, which only GraphQL can tell the state of or resolve."""

import contextlib
from collections.abc import Sequence

from pydantic import AliasPath, Field

from kraftbot.engine.pulls import Person
from kraftbot.errors import NotFound
from kraftbot.forges.github import wire
from kraftbot.forges.github.repository import RepoPart
from kraftbot.forges.protocol import Comment
from kraftbot.values import Value

_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes {
          id isResolved isOutdated path line
          comments(first: 1) { nodes { fullDatabaseId body author { __typename login } } }
        }
      }
    }
  }
}
"""
_RESOLVE = """
mutation($thread: ID!) { resolveReviewThread(input: {threadId: $thread}) { thread { id } } }
"""
_UNRESOLVE = """
mutation($thread: ID!) { unresolveReviewThread(input: {threadId: $thread}) { thread { id } } }
"""


class _Author(Value):
    login: str
    type: str = Field(validation_alias="__typename")


class _Opening(Value):
    id: int = Field(validation_alias="fullDatabaseId")
    body: str
    author: _Author | None


class _Thread(Value):
    id: str
    resolved: bool = Field(validation_alias="isResolved")
    outdated: bool = Field(validation_alias="isOutdated")
    path: str
    line: int | None
    opening: _Opening | None = Field(None, validation_alias=AliasPath("comments", "nodes", 0))


class _Page(Value):
    nodes: tuple[_Thread, ...]
    has_more: bool = Field(validation_alias=AliasPath("pageInfo", "hasNextPage"))
    cursor: str | None = Field(validation_alias=AliasPath("pageInfo", "endCursor"))


class _Answer(Value):
    page: _Page = Field(validation_alias=AliasPath("repository", "pullRequest", "reviewThreads"))


class GitHubThreads(RepoPart):
    async def open_threads(self, number: int) -> Sequence[Comment]:
        return [
            Comment(first.id, _person(first.author), first.body, first.id, thread.path, thread.line)
            for thread in await self._threads(number)
            if (first := thread.opening) and not (thread.resolved or thread.outdated)
        ]

    async def set_resolved(self, number: int, threads: Sequence[int], resolved: bool) -> None:
        if not threads:
            return
        for thread in await self._threads(number):
            if thread.opening and thread.opening.id in threads and thread.resolved != resolved:
                with contextlib.suppress(NotFound):
                    mutation = _RESOLVE if resolved else _UNRESOLVE
                    await self._client.mutate(mutation, thread=thread.id)

    async def _threads(self, number: int) -> list[_Thread]:
        owner, _, name = self._repo.name.partition("/")
        pull = {"owner": owner, "name": name, "number": number}
        threads: list[_Thread] = []
        cursor: str | None = None
        while True:
            page = (await self._client.query(_Answer, _THREADS, **pull, after=cursor)).page
            threads += page.nodes
            if not page.has_more:
                return threads
            cursor = page.cursor


def _person(author: _Author | None) -> Person:
    if author is None:
        return wire.person(None)
    # GraphQL drops the suffix that a bot's login has everywhere else.
    is_bot = author.type == "Bot"
    return Person(login=f"{author.login}[bot]" if is_bot else author.login, is_bot=is_bot)
