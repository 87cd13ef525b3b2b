"""Who may write to a repository."""

from dataclasses import replace
from urllib.parse import quote

from kraftbot.errors import NotFound, Refused
from kraftbot.forges.gitea import wire
from kraftbot.forges.gitea.client import Client
from kraftbot.forges.wire import Rejected

_WRITING = ("write", "admin", "owner")


def not_an_admin(bot: str, repo: str) -> str:
    return (
        f"the account {bot} is not an administrator of {repo}, "
        "and only an administrator may look up who has write access"
    )


class Permissions:
    def __init__(self, client: Client, repo: str, bot: str) -> None:
        self._client, self._repo, self._bot = replace(client, root=""), repo, bot

    async def can_write(self, login: str) -> bool:
        if await self._permission(login) in _WRITING:
            return True
        # That leaves out teams whose rights are set unit by unit, as most teams' are.
        # Their members can all be assigned, so nobody else is worth the search.
        assignees = await self._client.all(wire.User, f"/repos/{self._repo}/assignees")
        return _among(login, assignees) and await self._is_in_a_writing_team(login)

    async def hidden_teams(self) -> list[str]:
        """For each team that may write but that we cannot see into, the right that is missing."""
        teams = await self._writing_teams()
        return [self._hidden(team) for team in teams if await self._members(team) is None]

    async def _permission(self, login: str) -> str:
        path = f"/repos/{self._repo}/collaborators/{quote(login, safe='')}/permission"
        try:
            return (await self._client.get(wire.Permission, path)).permission
        except NotFound:
            return "none"
        except Rejected as refusal:
            if refusal.status != 403 or "scope" in str(refusal):
                raise
            raise Refused(not_an_admin(self._bot, self._repo)) from None

    async def _is_in_a_writing_team(self, login: str) -> bool:
        hidden = None
        for team in await self._writing_teams():
            members = await self._members(team)
            if members is None:
                hidden = team
            elif _among(login, members):
                return True
        if hidden:
            raise Refused(self._hidden(hidden))
        return False

    async def _writing_teams(self) -> list[wire.Team]:
        """Those whose members the permission endpoint takes for readers."""
        try:
            teams = await self._client.all(wire.Team, f"/repos/{self._repo}/teams")
        except Rejected as refusal:
            # The repository is a person's, not an organisation's.
            if refusal.status == 405:
                return []
            raise
        return [team for team in teams if team.code in _WRITING and team.permission not in _WRITING]

    async def _members(self, team: wire.Team) -> list[wire.User] | None:
        try:
            return await self._client.all(wire.User, f"/teams/{team.id}/members")
        except Refused:
            return None

    def _hidden(self, team: wire.Team) -> str:
        return (
            f"the account {self._bot} cannot see who is in the team {team.name} of {self._repo}: "
            "it must be in that team, and its token needs the scope read:organization"
        )


def _among(login: str, users: list[wire.User]) -> bool:
    return any(user.login.lower() == login.lower() for user in users)
