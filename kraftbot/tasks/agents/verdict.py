"""An agent's outcome, from its result file, its log and what the gateway saw."""

from kraftbot.engine.outcomes import Outcome
from kraftbot.sandbox.protocol import Ending
from kraftbot.tasks import sessions
from kraftbot.tasks.agents import troubles
from kraftbot.tasks.agents.transcripts import Transcript
from kraftbot.tasks.agents.troubles import Trouble

# The shell's codes for a program that cannot be run, and for one that cannot be found or linked.
_CANNOT_RUN = (126, 127)
_SAID_ROOM = 300


def of(ran: sessions.Ran, transcript: Transcript, trouble: Trouble | None, asked: bool) -> Outcome:
    """`asked` says whether the CLI got as far as calling the gateway."""
    own = sessions.outcome_of(ran, result_required=True)
    exited = ran.exit.ending == Ending.EXITED
    gave_up = exited and not (ran.exit.result or b"").strip()
    if trouble and (trouble.final or gave_up):
        return trouble.outcome.but(usage=own.usage)
    if transcript.out_of_budget:
        return troubles.spent("its share of the dollar budget").but(usage=own.usage)
    if gave_up and not asked and ran.exit.code:
        where = " in this sandbox or image" if ran.exit.code in _CANNOT_RUN else ""
        said = " ".join(last_words(ran, transcript).split())[-_SAID_ROOM:]
        return Outcome(status="config_error", why=f"could not start its CLI{where}: {said}")
    if not (exited and transcript.jobs):
        return own
    if own.status != "needs_context":
        own = own.but(status="failed", why="ended its turn with a background job still running")
    return own.but(abandoned_jobs=transcript.jobs)


def last_words(ran: sessions.Ran, transcript: Transcript) -> str:
    """The log without its events, which quote the prompt and differ from run to run."""
    plain = (line for line in ran.log.splitlines() if not line.startswith('{"'))
    return transcript.error or "\n".join(plain)
