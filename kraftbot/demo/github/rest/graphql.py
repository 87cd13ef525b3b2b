"""GraphQL, for review threads and for reactions to reviews.

There is no GraphQL engine here. An operation is known by its field and has one fixed shape of
answer, which the tests hold against the query and GitHub's schema.
"""

from collections.abc import Iterator

from kraftbot.demo.github import auth
from kraftbot.demo.github.pull import PullRequest
from kraftbot.demo.github.records import Json, Rejected, Thread, not_found
from kraftbot.demo.github.rest.routing import Call, first, found

_PAGE = 100


async def answer(call: Call) -> Json:
    query, variables = call.needs("query"), call.body.get("variables", {})
    try:
        if "reviewThreads" in query:
            return {"data": {"repository": {"pullRequest": _threads(call, variables)}}}
        if "addReaction" in query:
            return {"data": {"addReaction": _react(call, variables)}}
        for field in ("unresolveReviewThread", "resolveReviewThread"):
            if field in query:
                resolved = field == "resolveReviewThread"
                return {"data": {field: await _resolve(call, variables["thread"], resolved)}}
    except Rejected as refusal:
        kind = "NOT_FOUND" if refusal.status == 404 else "FORBIDDEN"
        return {"data": None, "errors": [{"type": kind, "message": refusal.message}]}
    return {"errors": [{"message": "The stand-in does not know this operation."}]}


def _pulls(call: Call) -> Iterator[PullRequest]:
    for repo in call.site.repos.values():
        if auth.reaches(found(call.token), repo):
            yield from repo.pulls.values()


def _threads(call: Call, variables: Json) -> Json:
    auth.require(found(call.token), "pull_requests=read")
    repo = found(call.site.find_repo(f"{variables['owner']}/{variables['name']}"))
    if not auth.reaches(found(call.token), repo):
        raise not_found()
    pull = found(repo.pulls.get(variables["number"]))
    start = int(variables.get("after") or 0)
    end = start + _PAGE
    page = {
        "pageInfo": {"hasNextPage": end < len(pull.threads), "endCursor": str(end)},
        "nodes": [_thread(call, thread) for thread in pull.threads[start:end]],
    }
    return {"reviewThreads": page}


def _thread(call: Call, thread: Thread) -> Json:
    account = call.site.account(thread.comments[0].author)
    author = {"__typename": account.type, "login": account.login.removesuffix("[bot]")}
    opening = {"fullDatabaseId": str(thread.id), "body": thread.body, "author": author}
    return {
        "id": f"Thread_{thread.id}",
        "isResolved": thread.resolved,
        "isOutdated": thread.line is None,
        "path": thread.path,
        "line": thread.line,
        "comments": {"nodes": [opening]},
    }


def _react(call: Call, variables: Json) -> Json:
    auth.require(found(call.token), "pull_requests=write")
    reviews = (review for pull in _pulls(call) for review in pull.reviews)
    review = first(review for review in reviews if f"Review_{review.id}" == variables["subject"])
    content = {"THUMBS_UP": "+1"}.get(variables["content"], variables["content"].lower())
    review.reactions = list(dict.fromkeys([*review.reactions, content]))
    return {"reaction": {"content": variables["content"]}}


async def _resolve(call: Call, node: str, resolved: bool) -> Json:
    auth.require(found(call.token), "pull_requests=write")
    auth.require(found(call.token), "contents=write")
    threads = ((pull, thread) for pull in _pulls(call) for thread in pull.threads)
    pull, thread = first(pair for pair in threads if f"Thread_{pair[1].id}" == node)
    await pull.resolve(thread, resolved, by=call.bot)
    return {"thread": {"id": node}}
