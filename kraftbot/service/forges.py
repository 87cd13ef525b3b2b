"""Which forges the settings name, and how each one's deliveries are read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pydantic import SecretStr

from kraftbot.forges.protocol import Forge
from kraftbot.redaction import keep_secret
from kraftbot.service.settings import BadSettings, Settings
from webhooks import gitea, github
from webhooks.events import Delivery

Receiver = Callable[[Mapping[str, str], bytes], Delivery]


@dataclass
class Connections:
    forges: dict[str, Forge] = field(default_factory=dict)
    receivers: dict[str, Receiver] = field(default_factory=dict)


def connect(settings: Settings) -> Connections:
    connections = Connections()
    app, key_file = settings.github_app_id, settings.github_private_key_file
    if app and key_file and (secret := settings.github_webhook_secret):
        connections.forges["github"] = _github(settings, app, key_file)
        connections.receivers["github"] = partial(github.receive, secret=_revealed(secret))
    _all_or_none(settings, "github_app_id", "github_private_key_file", "github_webhook_secret")
    url, token = settings.gitea_url, settings.gitea_token
    if url and token and (secret := settings.gitea_webhook_secret):
        connections.forges["gitea"] = _gitea(url, token)
        connections.receivers["gitea"] = partial(gitea.receive, secret=_revealed(secret))
    _all_or_none(settings, "gitea_url", "gitea_token", "gitea_webhook_secret")
    return connections


def _all_or_none(settings: Settings, *names: str) -> None:
    missing = [f"KRAFT_{name.upper()}" for name in names if not getattr(settings, name)]
    if 0 < len(missing) < len(names):
        raise BadSettings(f"{' and '.join(missing)} must be set as well.")


def _revealed(secret: SecretStr) -> bytes:
    keep_secret(secret.get_secret_value())
    return secret.get_secret_value().encode()


def _github(settings: Settings, app: str, key_file: Path) -> Forge:
    from kraftbot.forges.github import GitHub

    try:
        key = key_file.expanduser().read_text()
        return GitHub(app, key, settings.github_api_url, settings.github_accounts)
    except (OSError, ValueError) as error:
        raise BadSettings(f"KRAFT_GITHUB_PRIVATE_KEY_FILE: {error}") from None


def _gitea(url: str, token: SecretStr) -> Forge:
    from kraftbot.forges.gitea import Gitea

    try:
        return Gitea(url, token.get_secret_value())
    except ValueError as error:
        raise BadSettings(f"KRAFT_GITEA_URL: {error}") from None
