"""Agent tasks: coding CLIs that review, repair and judge."""

from kraftbot.chain.operator import OperatorPolicy
from kraftbot.chain.tasks import AgentTask
from kraftbot.engine.effects import Call
from kraftbot.engine.outcomes import Outcome
from kraftbot.sandbox.protocol import Workspace
from kraftbot.tasks.runner import Agents
from kraftbot.tasks.step import Step


class NoHarness:
    available = False

    async def run(self, step: Step, call: Call, task: AgentTask, workspace: Workspace) -> Outcome:
        return Outcome(
            status="config_error", why="needs an agent harness, and this server has none"
        )


def load_agents(policy: OperatorPolicy) -> Agents:
    return NoHarness()
