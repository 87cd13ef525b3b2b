"""The bot's account: who it is, and whether it has the rights that it needs."""

from kraftbot.errors import NotFound, Refused, Unauthorized
from kraftbot.forges.gitea import wire
from kraftbot.forges.gitea.client import Client
from kraftbot.forges.gitea.permissions import Permissions, not_an_admin
from kraftbot.forges.protocol import Identity

_SCOPES = "read:user, read:organization, write:repository and write:issue"


class Account:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._identity: Identity | None = None

    async def identity(self) -> Identity:
        if self._identity is None:
            user = await self._client.get(wire.User, "/user")
            self._identity = Identity(user.login, user.login, user.email)
        return self._identity

    async def shortcomings(self) -> list[str]:
        try:
            login = (await self.identity()).login
            repos = await self._client.all(wire.Repository, "/user/repos")
            # Only to see that the token reaches comments.
            await self._client.read("/repos/issues/search", limit=1)
        except NotFound:
            return [f"there is no Gitea or Forgejo at {self._client.site}"]
        except (Refused, Unauthorized) as refusal:
            return [f"the token must be valid and have the scopes {_SCOPES} ({refusal})"]
        if not repos:
            return [f"the account {login} has not been added to any repository"]
        in_use = [repo for repo in repos if not repo.archived]
        return [said for repo in in_use for said in await self._lacks(login, repo)]

    async def _lacks(self, login: str, repo: wire.Repository) -> list[str]:
        if not repo.is_admin:
            return [not_an_admin(login, repo.full_name)]
        return await Permissions(self._client, repo.full_name, login).hidden_teams()
