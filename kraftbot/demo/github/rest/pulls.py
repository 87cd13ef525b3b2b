"""Pull requests, their comments and reviews, and who may write."""

import time

from kraftbot.demo.github import shapes
from kraftbot.demo.github.pull import PullRequest
from kraftbot.demo.github.records import Comment, Json, Note, Rejected, invalid
from kraftbot.demo.github.rest.routing import Call, Routes, first

routes = Routes()
_READ, _WRITE = "pull_requests=read", "pull_requests=write"


@routes.on("GET /collaborators/{login}/permission", "metadata=read")
async def get_permission(call: Call) -> Json:
    login = call.text("login")
    role = call.repo.role(login)
    if login not in call.repo.collaborators and call.site.find_account(login) is None:
        raise Rejected(404, f"{login} is not a user")
    return {
        "permission": {"maintain": "write", "triage": "read"}.get(role, role),
        "role_name": role,
        "user": shapes.user(call.site, login) | {"role_name": role},
    }


@routes.on("GET /pulls", _READ)
async def list_pulls(call: Call) -> list[Json]:
    state = call.query.get("state", "open")
    pulls = [pull for pull in call.repo.pulls.values() if state in (pull.state, "all")]
    if call.query.get("direction") != "asc":
        pulls.reverse()
    return [shapes.listed_pull(pull) for pull in call.page(pulls)]


@routes.on("GET /pulls/{number}", _READ)
async def get_pull(call: Call) -> Json:
    return shapes.pull(call.pull)


@routes.on("PUT /pulls/{number}/merge", "contents=write")
async def merge(call: Call) -> Json:
    method = call.body.get("merge_method", "merge")
    sha = await call.pull.merge(method, sha=call.body.get("sha"), by=call.bot)
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}


@routes.on("GET /issues/{number}/comments", _READ)
async def list_comments(call: Call) -> list[Json]:
    return [shapes.comment(call.pull, comment) for comment in call.page(call.pull.comments)]


@routes.on("GET /pulls/{number}/comments", _READ)
async def list_inline_comments(call: Call) -> list[Json]:
    comments = sorted(_inline_comments(call.pull), key=lambda comment: comment.id)
    return [shapes.comment(call.pull, comment) for comment in call.page(comments)]


@routes.on("POST /issues/{number}/comments", _WRITE, 201)
async def create_comment(call: Call) -> Json:
    return shapes.comment(call.pull, await call.pull.comment(call.needs("body"), by=call.bot))


@routes.on("POST /pulls/{number}/comments", _WRITE, 201)
async def create_inline_comment(call: Call) -> Json:
    notes, commit = [_note(call.body)], call.needs("commit_id")
    review = await call.pull.review(notes=notes, commit=commit, by=call.bot)
    return shapes.comment(call.pull, review.threads[0].comments[0])


@routes.on("POST /pulls/{number}/comments/{id}/replies", _WRITE, 201)
async def reply(call: Call) -> Json:
    thread = first(thread for thread in call.pull.threads if thread.id == call.number("id"))
    return shapes.comment(call.pull, await call.pull.reply(thread, call.needs("body"), by=call.bot))


@routes.on("PATCH /{kind:issues|pulls}/comments/{id}", _WRITE)
async def edit_comment(call: Call) -> Json:
    pull, comment = _find_comment(call)
    await pull.edit_comment(comment, call.needs("body"), by=call.bot)
    return shapes.comment(pull, comment)


@routes.on("POST /{kind:issues|pulls}/comments/{id}/reactions", _WRITE, 201)
async def react(call: Call) -> Json:
    _, comment = _find_comment(call)
    content = call.needs("content")
    if content in comment.reactions:
        call.status = 200
    else:
        comment.reactions.append(content)
    return shapes.node("Reaction", call.site.next_id()) | {
        "user": shapes.user(call.site, call.bot),
        "content": content,
        "created_at": shapes.moment(time.time()),
    }


@routes.on("GET /pulls/{number}/reviews", _READ)
async def list_reviews(call: Call) -> list[Json]:
    return [shapes.review(call.pull, review) for review in call.page(call.pull.reviews)]


@routes.on("POST /pulls/{number}/reviews", _WRITE)
async def create_review(call: Call) -> Json:
    # Without an event GitHub leaves the review pending, which no bot means to do.
    event, body = call.needs("event"), call.body.get("body", "")
    notes = [_note(comment) for comment in call.body.get("comments", ())]
    if event != "APPROVE" and not (body or notes):
        raise invalid("Body cannot be blank")
    commit = call.body.get("commit_id")
    review = await call.pull.review(event, body, notes, commit=commit, by=call.bot)
    return shapes.review(call.pull, review)


def _note(fields: Json) -> Note:
    if missing := {"path", "line", "body"} - fields.keys():
        raise invalid(f"{min(missing)} is missing")
    side = fields.get("side", "RIGHT")
    return Note(fields["path"], fields["line"], fields["body"], fields.get("start_line"), side)


def _inline_comments(pull: PullRequest) -> list[Comment]:
    return [comment for thread in pull.threads for comment in thread.comments]


def _find_comment(call: Call) -> tuple[PullRequest, Comment]:
    inline, wanted = call.text("kind") == "pulls", call.number("id")
    return first(
        (pull, comment)
        for pull in call.repo.pulls.values()
        for comment in (_inline_comments(pull) if inline else pull.comments)
        if comment.id == wanted
    )
