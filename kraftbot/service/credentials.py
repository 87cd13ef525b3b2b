"""The secrets that the server gets or makes by itself, kept in the state folder."""

import os
import secrets
import tempfile
from pathlib import Path

from pydantic import Field, SecretStr, ValidationError

from kraftbot.redaction import keep_secret
from kraftbot.service.settings import BadSettings, Settings
from kraftbot.values import Value

_APP_FILE = "github-app.json"
_KEY_FILE = "github-app.pem"
_TOKEN_FILE = "dashboard-token"


class StoredApp(Value):
    """What set-up learned, under the names of the settings that it stands in for."""

    github_app_id: str
    github_api_url: str
    github_webhook_secret: str = Field(repr=False)
    public_url: str


def store_app(settings: Settings, app: StoredApp, private_key: str) -> None:
    # The key first: it is the other file that says that set-up is done.
    _write_privately(settings.state / _KEY_FILE, private_key)
    _write_privately(settings.state / _APP_FILE, app.model_dump_json(indent=2))


def with_stored_app(settings: Settings) -> Settings:
    """The settings, with whatever the environment leaves out taken from set-up."""
    app = _read_app(settings.state / _APP_FILE)
    if app is None or settings.github_app_id not in (None, app.github_app_id):
        return settings
    stored = app.model_dump() | {
        "github_webhook_secret": SecretStr(app.github_webhook_secret),
        "github_private_key_file": settings.state / _KEY_FILE,
    }
    unset = stored.keys() - settings.model_fields_set
    return settings.model_copy(update={name: stored[name] for name in unset})


def dashboard_token(settings: Settings) -> str:
    given = settings.dashboard_token
    token = given.get_secret_value() if given else _own_token(settings.state / _TOKEN_FILE)
    keep_secret(token)
    return token


def _own_token(path: Path) -> str:
    if not (path.exists() and path.read_text().strip()):
        _write_privately(path, f"{secrets.token_urlsafe(32)}\n")
    return path.read_text().strip()


def _read_app(path: Path) -> StoredApp | None:
    try:
        return StoredApp.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        # Pydantic's own message would quote the secret.
        raise BadSettings(f"{path} is damaged. Restore it, or delete it to set up anew.") from None


def _write_privately(path: Path, text: str) -> None:
    """Whole or not at all, and at no moment readable by anyone else."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
        file.flush()
        # GitHub hands out an App's key only once.
        os.fsync(file.fileno())
    Path(file.name).replace(path)
