"""The bot's account: who it is, and whether it has the rights that it needs."""

from kraftbot.errors import NotFound, Refused
from kraftbot.forges.gitea import wire
from kraftbot.forges.gitea.client import Client
from kraftbot.forges.protocol import Identity

_SCOPES = "read:user, write:repository and write:issue"


def not_an_admin(login: str, repo: str) -> str:
    return (
        f"the account {login} is not an administrator of {repo}, "
        "and only an administrator may look up who has write access"
    )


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
        except Refused as refusal:
            return [f"the token must be valid and have the scopes {_SCOPES} ({refusal})"]
        if not repos:
            return [f"the account {login} has not been added to any repository"]
        lacking = (repo for repo in repos if not (repo.is_admin or repo.archived))
        return [not_an_admin(login, repo.full_name) for repo in lacking]
