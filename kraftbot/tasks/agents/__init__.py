"""Agent tasks: coding CLIs that review, repair and judge."""

import os

from kraftbot.chain.operator import OperatorPolicy
from kraftbot.chain.tasks import AgentTask
from kraftbot.engine.effects import Call
from kraftbot.engine.outcomes import Outcome
from kraftbot.sandbox.protocol import Workspace
from kraftbot.tasks.agents.roster import Readiness, Roster
from kraftbot.tasks.runner import Agents
from kraftbot.tasks.step import Step


class _Agents:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster

    @property
    def available(self) -> bool:
        return self._roster.has_a_key()

    async def run(self, step: Step, call: Call, task: AgentTask, workspace: Workspace) -> Outcome:
        # Slow to import, and many servers never run an agent.
        from kraftbot.tasks.agents import session

        return await session.run(self._roster, step, call, task, workspace)


def load_agents(policy: OperatorPolicy) -> Agents:
    return _Agents(Roster(policy, os.environ))


def readiness(policy: OperatorPolicy) -> list[Readiness]:
    """Each harness, and whether this server has its CLI and its key."""
    return Roster(policy, os.environ).readiness()
