"""What the handlers of queued work have to work with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kraftbot.chain.operator import Operator
from kraftbot.conversation.display import Display
from kraftbot.engine.inputs import Input
from kraftbot.engine.item import Item
from kraftbot.forges.protocol import Forge
from kraftbot.git.mirror import Mirror, Mirrors
from kraftbot.service.membership import Alone
from kraftbot.service.rulebooks import Rulebooks
from kraftbot.store import items
from kraftbot.store.blobs import Blobs
from kraftbot.store.database import Database
from kraftbot.tasks.runner import Agents
from kraftbot.tasks.workspaces import Workspaces

News = Mapping[str, Sequence[Input]]
"""What a piece of work has to tell the rules, by item key."""


class Interrupted(Exception):
    """Work that has to run again for `cause`, though it has news already."""

    def __init__(self, cause: BaseException, news: News) -> None:
        super().__init__(cause)
        self.cause, self.news = cause, news


@dataclass
class Context:
    db: Database
    forges: dict[str, Forge]
    mirrors: Mirrors
    workspaces: Workspaces
    blobs: Blobs
    operator: Operator
    agents: Agents
    membership: Alone
    public_url: str | None = None

    def __post_init__(self) -> None:
        self.rulebooks = Rulebooks(self.operator)

    def forge(self, item: Item) -> Forge:
        return self.forges[item.pull.repo.forge]

    def mirror(self, item: Item) -> Mirror:
        return self.mirrors.of(item.pull.repo.key)

    async def display(self, key: str) -> Display:
        state = await self.db.read(items.load_display, key)
        return Display.model_validate_json(state) if state else Display()
