"""Who is asking, and whether they may."""

import base64
import functools
import time
from collections.abc import Mapping

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from kraftbot.demo.github.records import Rejected, Token
from kraftbot.demo.github.repository import Repository
from kraftbot.demo.github.site import Site

_LEVELS = (None, "read", "write")
_LONGEST_JWT = 600


@functools.cache
def _key() -> rsa.RSAPrivateKey:
    # One for the whole process: making a key takes longer than most tests do.
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def private_key() -> str:
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return _key().private_bytes(pem, form, serialization.NoEncryption()).decode()


def check_jwt(site: Site, authorization: str) -> None:
    scheme, _, encoded = authorization.partition(" ")
    try:
        claims = jwt.decode(
            encoded, _key().public_key(), ["RS256"], options={"require": ["exp", "iat", "iss"]}
        )
    except jwt.PyJWTError:
        raise Rejected(401, "A JSON web token could not be decoded") from None
    if scheme.lower() != "bearer" or str(claims["iss"]) != str(site.app.id):
        raise Rejected(401, "Bad credentials")
    if claims["exp"] > time.time() + _LONGEST_JWT:
        raise Rejected(401, "'Expiration time' claim ('exp') is too far in the future")


def api_token(site: Site, authorization: str) -> Token:
    scheme, _, secret = authorization.partition(" ")
    return _live_token(site, secret if scheme.lower() in ("token", "bearer") else "")


def git_token(site: Site, authorization: str) -> Token:
    """Git takes a token only as the password of basic authentication."""
    scheme, _, encoded = authorization.partition(" ")
    try:
        password = base64.b64decode(encoded).decode().partition(":")[2]
    except ValueError:
        password = ""
    return _live_token(site, password if scheme.lower() == "basic" else "")


def _live_token(site: Site, secret: str) -> Token:
    token = site.tokens.get(secret)
    if not token or token.expires_at <= time.time() or token.installation not in site.installations:
        raise Rejected(401, "Bad credentials", headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
    return token


def reaches(token: Token, repo: Repository) -> bool:
    listed = token.repositories is None or repo.id in token.repositories
    return listed and repo.installation == token.installation


def grants(permissions: Mapping[str, str], needed: str) -> bool:
    """`needed` is spelled like `contents=write`."""
    name, _, level = needed.partition("=")
    return level in _LEVELS[: _LEVELS.index(permissions.get(name)) + 1]


def require(token: Token, needed: str) -> None:
    if not grants(token.permissions, needed):
        headers = {"X-Accepted-GitHub-Permissions": needed}
        raise Rejected(403, "Resource not accessible by integration", headers=headers)
