"""One run of one agent, from its prompt to its outcome."""

import asyncio
import contextlib
import posixpath
from collections.abc import Awaitable
from dataclasses import dataclass

from kraftbot.chain.tasks import AgentTask
from kraftbot.engine.effects import Call
from kraftbot.engine.outcomes import Outcome
from kraftbot.sandbox.protocol import Command, Ending, Exit, Workspace
from kraftbot.store.blobs import log_of
from kraftbot.tasks import sessions
from kraftbot.tasks.agents import evidence, prompt, reporting, transcripts, troubles, verdict
from kraftbot.tasks.agents.budget import Account
from kraftbot.tasks.agents.gateway import Gateway
from kraftbot.tasks.agents.launch import Launch
from kraftbot.tasks.agents.metering import settled
from kraftbot.tasks.agents.programs import Program, lend
from kraftbot.tasks.agents.roster import Agent, CannotRun, Roster
from kraftbot.tasks.step import Step

# A CLI that the gateway has shut out gets this long to end by itself and report its cost.
GRACE_SECONDS = 10


async def run(
    roster: Roster, step: Step, call: Call, task: AgentTask, workspace: Workspace
) -> Outcome:
    try:
        agent = roster.agent_for(task)
        program = await asyncio.to_thread(lend, agent, roster.find("node"))
    except CannotRun as fault:
        return Outcome(status="config_error", why=str(fault))
    account = Account(step, call)
    async with account.holding() if agent.harness.budget_args else contextlib.nullcontext():
        if budget := await account.exhausted():
            return troubles.spent(budget)
        return await _Session(step, call, task, workspace, agent, program, account).run()


@dataclass(frozen=True)
class _Session:
    step: Step
    call: Call
    task: AgentTask
    workspace: Workspace
    agent: Agent
    program: Program
    account: Account

    async def run(self) -> Outcome:
        step, call, account = self.step, self.call, self.account
        shown = await evidence.gather(step, call)
        gateway = Gateway(
            self.agent.access, account, step.operator.prices, network=self.task.network
        )
        async with gateway.serving():
            command = await self._command(gateway, shown)
            running = sessions.run(step, self.workspace, call.session, command, keep_stdout=True)
            ran = await _until_shut_out(running, gateway.shut)
        transcript = await asyncio.to_thread(transcripts.read, self.agent.harness.log, ran.stdout)
        outcome = verdict.of(ran, transcript, gateway.trouble, gateway.asked)
        usage = settled(outcome.usage, transcript.usage, account.used)
        await account.settle(usage)
        outcome = outcome.but(usage=usage, model=outcome.model or gateway.model)
        if outcome.abandoned_jobs:
            await self._log(f"background jobs abandoned: {'; '.join(outcome.abandoned_jobs)}")
        if step.job.role == "repair":
            # Even if it forgot to name the file, or the file would be committed.
            outcome = outcome.but(summary_ref=outcome.summary_ref or reporting.SUMMARY_FILE)
        if step.job.role == "measure" and outcome.succeeded:
            outcome = await self._with_coverage(outcome, ran, shown)
        cli = posixpath.basename(self.agent.harness.program)
        return await sessions.explained(
            outcome, call.path, cli, verdict.last_words(ran, transcript)
        )

    async def _command(self, gateway: Gateway, shown: evidence.Evidence) -> Command:
        step, call, task, agent = self.step, self.call, self.task, self.agent
        briefing = await sessions.brief(step, call, self.workspace)
        paths = self.workspace.paths(call.session)
        assignment = prompt.Assignment(
            step.item, step.job.role, call, task, agent.harness, paths, briefing.instruction, shown
        )
        base = Command(
            argv=(),
            cwd=task.cwd,
            env=briefing.env,
            files=briefing.files | prompt.files(shown),
            network=task.network,
            limits=sessions.limits(step, call.seconds),
            endpoint=gateway.handle,
        )
        budget = self.account.held_usd or call.allowance.usd
        launch = Launch(agent, self.program, paths, gateway.token, budget)
        return launch.command(base, prompt.write(assignment))

    async def _with_coverage(
        self, outcome: Outcome, ran: sessions.Ran, shown: evidence.Evidence
    ) -> Outcome:
        skipped = reporting.unreviewed(ran.exit.result)
        if not skipped:
            await evidence.note_reviewed(self.step, self.call)
        own = (
            finding for finding in self.step.item.open_findings if finding.task == self.call.path
        )
        return outcome.but(
            remarks=tuple(reporting.coverage_remarks(skipped, shown.diff.left_out)),
            # A finding in a file that it did not read has not been seen to go.
            partial=any(finding.file in (skipped or ()) for finding in own),
        )

    async def _log(self, line: str) -> None:
        blobs, name = self.step.blobs, log_of(self.call.session)
        log = (await blobs.get(name) or b"").rstrip(b"\n")
        await blobs.put(name, log + f"\nkraftbot: {line}\n".encode(errors="replace"))


async def _until_shut_out(running: Awaitable[sessions.Ran], shut: asyncio.Event) -> sessions.Ran:
    async def count_down() -> None:
        await shut.wait()
        deadline.reschedule(asyncio.get_running_loop().time() + GRACE_SECONDS)

    try:
        async with asyncio.timeout(None) as deadline:
            counting = asyncio.create_task(count_down())
            try:
                return await running
            finally:
                counting.cancel()
    except TimeoutError:
        if not deadline.expired():
            raise
        return sessions.Ran(Exit(Ending.TIMED_OUT), log="")
