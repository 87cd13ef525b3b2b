"""kraftbot doctor: run every check, and give the mend for each that fails."""

import dataclasses
from collections.abc import AsyncIterator

from kraftbot.cli import doctor_forges, doctor_machine
from kraftbot.cli.common import print_json, say
from kraftbot.diagnosis import Diagnosis
from kraftbot.errors import Misconfiguration, Unavailable
from kraftbot.redaction import redact
from kraftbot.service.credentials import with_stored_app
from kraftbot.service.settings import load_settings

_CHECKS = {
    "credentials": doctor_forges.credentials,
    "server": doctor_machine.server,
    "git": doctor_machine.git,
    "sandbox": doctor_machine.sandbox,
    "policy": doctor_machine.harnesses,
    "database": doctor_machine.database,
    "disk": doctor_machine.disk,
}
_COLOURS = {"ok": "green", "warning": "yellow", "failure": "red"}


async def doctor(as_json: bool) -> int:
    """The exit code: 1 if anything failed. A warning is no failure."""
    found = []
    async for each in _diagnoses():
        found.append(dataclasses.replace(each, found=redact(each.found)))
        if not as_json:
            _show(found[-1])
    if as_json:
        print_json([dataclasses.asdict(each) for each in found])
    return int(any(each.level == "failure" for each in found))


async def _diagnoses() -> AsyncIterator[Diagnosis]:
    try:
        settings = with_stored_app(load_settings())
    except (Misconfiguration, OSError) as error:
        yield _failure("settings", error)
        return
    for subject, check in _CHECKS.items():
        try:
            async for each in check(settings):
                yield each
        except (Misconfiguration, Unavailable, OSError) as error:
            yield _failure(subject, error)


def _failure(subject: str, error: Exception) -> Diagnosis:
    if isinstance(error, OSError):
        mend = "Run this as the server's user, who must own KRAFT_HOME, and check for a full disk."
        return Diagnosis("failure", subject, str(error), mend)
    return Diagnosis("failure", subject, str(error), "Mend that, and run this again.")


def _show(diagnosis: Diagnosis) -> None:
    say(f"{diagnosis.level:<9}", nl=False, fg=_COLOURS[diagnosis.level])
    say(f"{diagnosis.subject}: {diagnosis.found}")
    if diagnosis.mend:
        say(f"{'':<9}{diagnosis.mend}", bold=True)
