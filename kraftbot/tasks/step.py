"""What the tasks of one step have to work with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from kraftbot.chain.operator import OperatorPolicy
from kraftbot.engine.effects import RunStep
from kraftbot.engine.inputs import Input, SideRun
from kraftbot.engine.item import Item
from kraftbot.engine.outcomes import Usage
from kraftbot.forges.protocol import Forge, RepoApi
from kraftbot.git import diffs
from kraftbot.git.mirror import Mirror
from kraftbot.store.blobs import Blobs
from kraftbot.tasks.workspaces import Workspaces


@dataclass
class Step:
    item: Item
    job: RunStep
    forge: Forge
    mirror: Mirror
    workspaces: Workspaces
    blobs: Blobs
    operator: OperatorPolicy
    publish: Callable[[], Awaitable[None]]
    """Bring the pull request up to date with the item, now."""
    announce: Callable[[SideRun], Awaitable[None]]
    """Put a run in the item's history before it starts, so that its log can be followed."""
    spent_today: Callable[[], Awaitable[float]]
    """The dollars that finished steps have taken from the daily budget."""

    news: list[Input] = field(default_factory=list)
    """What the tasks learnt of the forge on the way, for the rules to hear first."""
    metered: dict[str, Usage] = field(default_factory=dict)
    """What each agent has used so far, by path. It counts even if the step never finishes."""

    @property
    def api(self) -> RepoApi:
        return self.forge.api(self.item.pull.repo)

    async def changed_files(self) -> list[str]:
        return await diffs.changed_paths(self.mirror, self.item.merge_base, self.job.commit)
