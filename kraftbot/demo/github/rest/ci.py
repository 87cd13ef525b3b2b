"""Check runs, statuses and Actions."""

from kraftbot.demo.github import shapes
from kraftbot.demo.github.actions import FinishedJob, WorkflowRun
from kraftbot.demo.github.records import CheckRun, Json, Rejected, invalid
from kraftbot.demo.github.repository import Repository
from kraftbot.demo.github.rest.routing import Call, Routes, first, found

routes = Routes()
_BUTTON_LIMITS = {"label": 20, "identifier": 20, "description": 40}
_SUMMARY_LIMIT = 65_535
LOG_SIGNATURE = "sig=a%2Fb%3D"
"""It holds only if the client leaves the address as it is."""


@routes.on("POST /check-runs", "checks=write", 201)
async def create_check(call: Call) -> Json:
    name, sha = call.needs("name"), call.needs("head_sha")
    _validate_check(call.body)
    if not await call.repo.git.has_commit(sha):
        raise Rejected(422, f"No commit found for SHA: {sha}")
    return _write_check(call, call.repo.ci.add_check(call.site.app, name, sha))


@routes.on("PATCH /check-runs/{id}", "checks=write")
async def update_check(call: Call) -> Json:
    check = found(call.repo.ci.checks.get(call.number("id")))
    if check.app is not call.site.app:
        raise Rejected(403, "Invalid app_id: a check run can only be changed by its own App.")
    _validate_check(call.body)
    return _write_check(call, check)


def _validate_check(body: Json) -> None:
    if body.get("status") == "completed" and "conclusion" not in body:
        raise invalid("A completed check run needs a conclusion")
    if "output" in body and not {"title", "summary"} <= body["output"].keys():
        raise invalid("output needs a title and a summary")
    if len(body.get("output", {}).get("summary", "").encode()) > _SUMMARY_LIMIT:
        raise invalid(f"summary exceeds a maximum bytesize of {_SUMMARY_LIMIT}")
    if len(body.get("actions", ())) > 3:
        raise invalid("No more than 3 actions are allowed")
    for action in body.get("actions", ()):
        for key, limit in _BUTTON_LIMITS.items():
            if not 0 < len(action.get(key, "")) <= limit:
                raise invalid(f"An action's {key} must have 1 to {limit} characters")


def _write_check(call: Call, check: CheckRun) -> Json:
    body = call.body
    check.external_id = body.get("external_id", check.external_id)
    check.details_url = body.get("details_url", check.details_url)
    check.actions = body.get("actions", check.actions)
    if output := body.get("output"):
        check.title, check.summary = output["title"], output["summary"]
    call.repo.ci.update_check(check, status=body.get("status"), conclusion=body.get("conclusion"))
    return shapes.check_run(call.repo, check)


@routes.on("GET /commits/{sha}/check-runs", "checks=read")
async def list_checks(call: Call) -> Json:
    checks = [
        check
        for check in call.repo.ci.checks_on(call.text("sha"))
        if call.query.get("check_name") in (None, check.name)
        and call.query.get("app_id") in (None, str(check.app.id))
    ]
    if call.query.get("filter") != "all":
        checks = list({(check.app.id, check.name): check for check in checks}.values())
    listed = [shapes.check_run(call.repo, check) for check in call.page(checks[::-1])]
    return {"total_count": len(checks), "check_runs": listed}


@routes.on("GET /check-runs/{id}/annotations", "checks=read")
async def list_annotations(call: Call) -> list[Json]:
    annotations = found(call.repo.ci.checks.get(call.number("id"))).annotations
    return [shapes.annotation(call.repo, annotation) for annotation in call.page(annotations)]


@routes.on("GET /commits/{sha}/status", "statuses=read")
async def get_combined_status(call: Call) -> Json:
    statuses = call.repo.ci.statuses_on(call.text("sha"))
    states = {status.state for status in statuses}
    # A commit with no status at all reads as pending.
    unfailed = "success" if states == {"success"} else "pending"
    return {
        "state": "failure" if states & {"failure", "error"} else unfailed,
        "sha": call.text("sha"),
        "total_count": len(statuses),
        "statuses": [shapes.status(call.repo, status) for status in call.page(statuses)],
        "repository": shapes.repository(call.repo),
        "commit_url": str(call.request.url.parent),
        "url": str(call.request.url),
    }


@routes.on("GET /actions/runs", "actions=read")
async def list_runs(call: Call) -> Json:
    sha = call.query.get("head_sha")
    runs = [run for run in reversed(call.repo.ci.runs.values()) if sha in (None, run.head_sha)]
    listed = [shapes.workflow_run(run) for run in call.page(runs)]
    return {"total_count": len(runs), "workflow_runs": listed}


@routes.on("GET /actions/runs/{id}", "actions=read")
async def get_run(call: Call) -> Json:
    return shapes.workflow_run(_run(call))


@routes.on("GET /actions/runs/{id}/attempts/{attempt}/jobs", "actions=read")
async def list_jobs(call: Call) -> Json:
    run = _run(call)
    jobs = found(dict(enumerate(run.attempts, start=1)).get(call.number("attempt")))
    return {"total_count": len(jobs), "jobs": [shapes.job(run, job) for job in call.page(jobs)]}


@routes.on("POST /actions/runs/{id}/rerun-failed-jobs", "actions=write", 201)
async def rerun(call: Call) -> Json:
    run = _run(call)
    await run.rerun()
    if call.site.on_rerun:
        await call.site.on_rerun(run)
    return {}


@routes.on("GET /actions/jobs/{id}/logs", "actions=read", 302)
async def locate_log(call: Call) -> None:
    job = find_job(call.repo, call.number("id"))
    found(job.job.log)
    call.headers["Location"] = f"{call.site.url}/_logs/{call.repo.id}/{job.id}?{LOG_SIGNATURE}"


def find_job(repo: Repository, id: int) -> FinishedJob:
    attempts = (jobs for run in repo.ci.runs.values() for jobs in run.attempts)
    return first(job for jobs in attempts for job in jobs if job.id == id)


def _run(call: Call) -> WorkflowRun:
    return found(call.repo.ci.runs.get(call.number("id")))
