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
from kraftbot.store.database import Database
from kraftbot.tasks.workspaces import Workspaces


@dataclass
class Step:
    item: Item
    job: RunStep
    forge: Forge
    mirror: Mirror
    workspaces: Workspaces
    db: Database
    blobs: Blobs
    operator: OperatorPolicy
    publish: Callable[[], Awaitable[None]]
    """Bring the pull request up to date with the item, now."""
    announce: Callable[[SideRun], Awaitable[None]]
    """Put a run in the item's history before it starts, so that its log can be followed."""

    news: list[Input] = field(default_factory=list)
    """What the tasks learnt of the forge on the way, for the rules to hear first."""
    metered: dict[str, Usage] = field(default_factory=dict)
    """What each agent has used so far, by path. It counts even if the step never finishes."""
    counted_usd: float = 0
    """How much of that is in the day's tally already."""

    @property
    def uncounted_usd(self) -> float:
        return sum(usage.cost_usd or 0 for usage in self.metered.values()) - self.counted_usd

    @property
    def api(self) -> RepoApi:
        return self.forge.api(self.item.pull.repo)

    async def changed_files(self) -> list[str]:
        return await diffs.changed_paths(self.mirror, self.item.merge_base, self.job.commit)
