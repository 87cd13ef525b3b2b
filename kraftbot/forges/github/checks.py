"""The bot's own check run.

GitHub accepts a request to reopen a completed run and leaves it completed. So a run that has
completed keeps its conclusion, and any other state is a new run, which hides the old one.
"""

from typing import Any

from kraftbot.errors import NotFound
from kraftbot.forges.github import wire
from kraftbot.forges.github.repository import RepoPart
from kraftbot.forges.protocol import Button, Check
from kraftbot.forges.wire import cut, parse
from webhooks.payloads import CHECK_NAME

_PENDING = {"queued": "queued", "running": "in_progress"}
_TITLE_BYTES = 255
_SUMMARY_BYTES = 65_535
_BUTTONS = 3
_IDENTIFIER, _LABEL, _DESCRIPTION = 20, 20, 40

Fields = dict[str, Any]


class GitHubChecks(RepoPart):
    async def set_check(self, number: int, commit: str, check: Check) -> None:
        key, pending = (self._repo.id, number, commit), self._shared.pending_checks
        wanted = _fields(check)
        async with self._shared.locks("check", key):
            known = pending.get(key)
            # If an answer is lost below, what we knew is no longer so.
            pending.forget(key)
            run = await self._show_progress(known, wanted) if known else None
            run = run or await self._reconcile(number, commit, known, wanted)
            if run.conclusion is None:
                pending.put(key, run)

    async def _show_progress(self, known: wire.CheckRun, wanted: Fields) -> wire.CheckRun | None:
        """The common case, news of a run that is still going, needs no look-up."""
        if "conclusion" in wanted or _shows(known, wanted):
            return None
        try:
            run = await self._update(known, wanted)
        except NotFound:
            return None
        # Another replica may have completed it.
        return run if run.conclusion is None else None

    async def _reconcile(
        self, number: int, commit: str, known: wire.CheckRun | None, wanted: Fields
    ) -> wire.CheckRun:
        # The list can lag behind a run that we have just made.
        runs = {run.id: run for run in [known, *await self._our_runs(number, commit)] if run}
        newest = runs.pop(max(runs)) if runs else None
        for older in runs.values():
            if older.conclusion is None:
                await self._update(older, {"status": "completed", "conclusion": "cancelled"})
        if newest and _shows(newest, wanted):
            return newest
        if newest and newest.conclusion in (None, wanted.get("conclusion")):
            return await self._update(newest, wanted)
        new = {"name": CHECK_NAME, "head_sha": commit, "external_id": str(number), **wanted}
        return parse(wire.CheckRun, await self._client.write("POST", "/check-runs", new))

    async def _our_runs(self, number: int, commit: str) -> list[wire.CheckRun]:
        runs = await self._client.all(
            wire.CheckRun,
            f"/commits/{commit}/check-runs",
            "check_runs",
            check_name=CHECK_NAME,
            app_id=(await self._shared.app.about()).id,
            filter="all",
        )
        # Two pull requests can have the same head.
        return [run for run in runs if run.external_id == str(number)]

    async def _update(self, run: wire.CheckRun, fields: Fields) -> wire.CheckRun:
        path = f"/check-runs/{run.id}"
        return parse(wire.CheckRun, await self._client.write("PATCH", path, fields))


def _fields(check: Check) -> Fields:
    if check.state in _PENDING:
        fields: Fields = {"status": _PENDING[check.state]}
    else:
        fields = {"status": "completed", "conclusion": check.state}
    title, summary = cut(check.title, _TITLE_BYTES), cut(check.summary, _SUMMARY_BYTES)
    fields["output"] = {"title": title, "summary": summary}
    # A command that was cut short would be another command.
    buttons = [button for button in check.buttons if len(button.command) <= _IDENTIFIER]
    fields["actions"] = [_action(button) for button in buttons[:_BUTTONS]]
    if check.url:
        fields["details_url"] = check.url
    return fields


def _action(button: Button) -> Fields:
    return {
        "identifier": button.command,
        "label": cut(button.label, _LABEL),
        "description": cut(button.description or button.label, _DESCRIPTION),
    }


def _shows(run: wire.CheckRun, wanted: Fields) -> bool:
    """Buttons cannot be read back, but they were written together with the rest."""
    return (
        (run.status, run.conclusion) == (wanted["status"], wanted.get("conclusion"))
        and (run.output.title or "") == wanted["output"]["title"]
        and (run.output.summary or "") == wanted["output"]["summary"]
        and wanted.get("details_url") in (None, run.details_url)
    )
