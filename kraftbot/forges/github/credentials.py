"""The App's JWT, and the installation tokens that it buys."""

import time
from collections import deque
from dataclasses import dataclass

import jwt
from gidgethub.apps import get_jwt

from kraftbot.errors import NotFound, Unauthorized
from kraftbot.forges.github import wire
from kraftbot.forges.github.client import Client
from kraftbot.forges.memory import Cache, Locks
from kraftbot.forges.transport import git_credentials
from kraftbot.forges.wire import Rejected
from kraftbot.redaction import forget_secret, keep_secret

_JWT_LIFETIME = 600
_JWT_USE = 420
# A token is handed to git, which cannot renew it in the middle of a long fetch.
_RENEWAL_MARGIN = 600

Scope = tuple[int, int | None]
"""An installation and its one repository. With none, the token can read only metadata."""


class _Masks:
    """Keeps short-lived secrets out of the logs for as long as they are worth anything."""

    def __init__(self) -> None:
        self._kept: deque[tuple[float, str]] = deque()

    def keep(self, secret: str, until: float) -> None:
        while self._kept and self._kept[0][0] < time.time():
            forget_secret(self._kept.popleft()[1])
        keep_secret(secret)
        self._kept.append((until, secret))


class AppKey:
    def __init__(self, app_id: str, private_key: str) -> None:
        self._app_id, self._private_key = app_id, private_key
        self._jwt, self._renew_at = "", 0.0
        self._masks = _Masks()

    async def secret(self) -> str:
        now = time.time()
        if now >= self._renew_at:
            self._jwt, self._renew_at = self._sign(), now + _JWT_USE
            self._masks.keep(self._jwt, now + _JWT_LIFETIME)
        return self._jwt

    def discard(self, secret: str) -> None:
        self._renew_at = 0

    def _sign(self) -> str:
        try:
            return get_jwt(
                app_id=self._app_id, private_key=self._private_key, expiration=_JWT_LIFETIME
            )
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise Unauthorized(
                "the GitHub App's key is not an RSA private key in PEM form"
            ) from None


class Tokens:
    def __init__(self, app: Client) -> None:
        self._app = app
        self._tokens: Cache[Scope, wire.Token] = Cache()
        self._locks = Locks()
        self._masks = _Masks()

    async def get(self, scope: Scope) -> str:
        async with self._locks(scope):
            token = self._tokens.get(scope)
            if token is None or token.expires_at - time.time() < _RENEWAL_MARGIN:
                token = await self._mint(*scope)
                self._tokens.put(scope, token)
            return token.token

    def discard(self, scope: Scope, secret: str) -> None:
        # Of many requests that fail with one token, only the first may cost a new one.
        token = self._tokens.get(scope)
        if token and token.token == secret:
            self._tokens.forget(scope)

    async def _mint(self, installation: int, repository: int | None) -> wire.Token:
        path = f"/app/installations/{installation}/access_tokens"
        body = (
            {"repository_ids": [repository]}
            if repository
            else {"permissions": {"metadata": "read"}}
        )
        try:
            token = await self._app.ask(wire.Token, path, body)
        except Rejected as refusal:
            if refusal.status == 422:
                raise NotFound("the App is no longer installed on this repository") from refusal
            raise
        for form in (token.token, git_credentials(token.token)):
            self._masks.keep(form, token.expires_at)
        return token


@dataclass(frozen=True)
class InstallationToken:
    tokens: Tokens
    scope: Scope

    async def secret(self) -> str:
        return await self.tokens.get(self.scope)

    def discard(self, secret: str) -> None:
        self.tokens.discard(self.scope, secret)
