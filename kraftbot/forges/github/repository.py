"""What the parts of a repository's API stand on."""

from kraftbot.engine.pulls import Repo
from kraftbot.errors import NotFound
from kraftbot.forges.github import wire
from kraftbot.forges.github.app import App
from kraftbot.forges.github.client import Client, Credential
from kraftbot.forges.memory import Cache, Locks, Writers


class Shared:
    """What outlives one call. Keys start with the repository's id."""

    def __init__(self, app: App) -> None:
        self.app = app
        self.locks = Locks()
        self.writers = Writers()
        self.pending_checks: Cache[tuple[int, int, str], wire.CheckRun] = Cache(size=512)


class RepoPart:
    def __init__(self, repo: Repo, client: Client, token: Credential, shared: Shared) -> None:
        self._repo, self._client, self._token, self._shared = repo, client, token, shared

    async def _read_pull(self, number: int) -> wire.Pull:
        pull = await self._client.get(wire.Pull, f"/pulls/{number}")
        if pull.base.repo.id != self._repo.id:
            raise NotFound(f"{self._repo.name} is now the name of another repository")
        return pull
