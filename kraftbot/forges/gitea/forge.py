"""The forge: one account on one server."""

from dataclasses import replace

from yarl import URL

from kraftbot.engine.pulls import Repo
from kraftbot.forges.gitea.account import Account
from kraftbot.forges.gitea.client import Client
from kraftbot.forges.gitea.comments import GiteaComments
from kraftbot.forges.gitea.deliveries import GiteaDeliveries
from kraftbot.forges.gitea.pulls import GiteaPulls
from kraftbot.forges.gitea.reviews import GiteaReviews
from kraftbot.forges.gitea.statuses import GiteaStatuses
from kraftbot.forges.memory import Writers
from kraftbot.forges.protocol import Identity, Pulls, RepoApi, Traits
from kraftbot.forges.transport import Transport, git_credentials
from kraftbot.redaction import keep_secret


class GiteaRepo(GiteaPulls, GiteaComments, GiteaReviews, GiteaStatuses, GiteaDeliveries):
    """One repository."""


class Gitea:
    traits = Traits(
        workflow_folders=(".gitea/workflows/", ".forgejo/workflows/", ".github/workflows/"),
        suggestions=False,
    )

    def __init__(self, url: str, token: str) -> None:
        """Raises `ValueError` for a bad address."""
        token = token.strip()
        keep_secret(token)
        keep_secret(git_credentials(token))
        self._client = Client(Transport(), _site(url), token)
        self._account, self._writers = Account(self._client), Writers()

    async def identity(self) -> Identity:
        return await self._account.identity()

    async def shortcomings(self) -> list[str]:
        """What is wrong with the token or the account's rights, each as a clause."""
        return await self._account.shortcomings()

    async def serves(self, repo: Repo) -> bool:
        """The operator chose, by giving the repository's webhook the secret."""
        return True

    def pulls(self, repo: Repo) -> Pulls:
        return self.api(repo)

    def api(self, repo: Repo) -> RepoApi:
        client = replace(self._client, root=f"/repos/{repo.name}")
        return GiteaRepo(repo, client, self._account, self._writers)

    async def redeliver(self, since: float) -> None:
        """The API has no list of deliveries, so what was lost is read back by `missed`."""

    async def close(self) -> None:
        await self._client.transport.close()


def _site(url: str) -> str:
    site = URL(url)
    if site.scheme not in ("http", "https") or not site.host:
        raise ValueError("give the address of the front page, such as https://git.example.com")
    # It goes into git's arguments and into messages.
    if "@" in site.raw_authority or site.query_string or site.fragment:
        raise ValueError("the address must hold no user name, password or query")
    return str(site).rstrip("/").removesuffix("/api/v1")
