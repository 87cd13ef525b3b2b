"""The forge: one App, with its installations and their repositories."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kraftbot.engine.pulls import Repo
from kraftbot.errors import NotFound
from kraftbot.forges.github.addresses import Addresses
from kraftbot.forges.github.app import App
from kraftbot.forges.github.checks import GitHubChecks
from kraftbot.forges.github.ci import GitHubCi
from kraftbot.forges.github.client import Client
from kraftbot.forges.github.comments import GitHubComments
from kraftbot.forges.github.credentials import AppKey, InstallationToken, Tokens
from kraftbot.forges.github.limits import CONTENT_LIMITS, Limits, WriteLimits
from kraftbot.forges.github.pulls import GitHubPulls
from kraftbot.forges.github.repository import Shared
from kraftbot.forges.github.threads import GitHubThreads
from kraftbot.forges.protocol import Identity, Pulls, RepoApi, Traits
from kraftbot.forges.transport import Transport
from webhooks.events import Event


class GitHubRepo(GitHubPulls, GitHubComments, GitHubThreads, GitHubChecks, GitHubCi):
    """One repository."""

    async def complete(self, event: Event) -> Sequence[Event]:
        return [event]

    async def missed(self, number: int, since: float) -> Sequence[Event]:
        return []


class GitHub:
    traits = Traits(workflow_folders=(".github/workflows/",), suggestions=True)

    def __init__(
        self,
        app_id: int | str,
        private_key: str,
        api_url: str,
        accounts: Sequence[str] = (),
        *,
        write_limits: WriteLimits | None = None,
    ) -> None:
        """`accounts` are served besides the App's owner, and `*` stands for all."""
        self._accounts = {account.lower() for account in accounts}
        key = AppKey(str(app_id), private_key)
        self._client = Client(Transport(), Addresses(api_url), Limits(), key)
        self._tokens = Tokens(self._client)
        self._app = App(self._client, self._tokens)
        self._shared = Shared(self._app)
        if write_limits is None:
            # Enterprise Server has no limits unless its operator sets them, and then it says so.
            write_limits = () if self._client.addresses.is_enterprise_server else CONTENT_LIMITS
        self._limits: defaultdict[int, Limits] = defaultdict(lambda: Limits(write_limits))

    @property
    def quota(self) -> dict[int, int]:
        """The requests left this hour, by installation, when GitHub last said."""
        seen = {installation: limits.remaining for installation, limits in self._limits.items()}
        return {installation: left for installation, left in seen.items() if left is not None}

    async def identity(self) -> Identity:
        return await self._app.identity()

    async def serves(self, repo: Repo) -> bool:
        account = repo.name.partition("/")[0].lower()
        if self._accounts & {"*", account}:
            return True
        owner = (await self._app.about()).owner
        return owner is not None and owner.login.lower() == account

    def pulls(self, repo: Repo) -> Pulls:
        return self.api(repo)

    def api(self, repo: Repo) -> RepoApi:
        if repo.installation is None:
            raise NotFound(f"the App is not installed on {repo.name}")
        token = InstallationToken(self._tokens, (repo.installation, repo.id))
        root = f"/repos/{repo.name}"
        limits = self._limits[repo.installation]
        client = replace(self._client, credential=token, limits=limits, root=root)
        return GitHubRepo(repo, client, token, self._shared)

    async def redeliver(self, since: float) -> None:
        await self._app.redeliver(since)

    async def close(self) -> None:
        await self._client.transport.close()
