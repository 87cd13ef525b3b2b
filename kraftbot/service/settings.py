"""The environment variables that configure an installation."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from kraftbot.errors import Misconfiguration
from kraftbot.sandbox.kubernetes.settings import ClusterSettings

if TYPE_CHECKING:
    from kraftbot.sandbox.choose import SandboxName, SandboxSettings


def _words(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_words)]


class BadSettings(Misconfiguration):
    """Says which setting is wrong, and what it should be."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KRAFT_", env_ignore_empty=True)

    home: Path = Path("~/.kraftbot")
    database_url: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=8080, ge=0, le=65535)
    public_url: str | None = None
    dashboard_token: SecretStr | None = Field(default=None, min_length=16)
    drain_seconds: float = Field(default=20, ge=0)

    sandbox: Literal["auto", "bubblewrap", "docker", "kubernetes"] = "auto"
    worker_image: str = "kraftbot-worker"
    network_allow: Words = ()
    kubernetes_namespace: str = ClusterSettings.namespace
    kubernetes_volume_gb: int = Field(default=ClusterSettings.volume_gb, gt=0)
    kubernetes_storage_class: str | None = None

    github_app_id: str | None = None
    github_private_key_file: Path | None = None
    github_webhook_secret: SecretStr | None = None
    github_api_url: str = "https://api.github.com"
    github_accounts: Words = ()

    gitea_url: str | None = None
    gitea_token: SecretStr | None = None
    gitea_webhook_secret: SecretStr | None = None

    @property
    def state(self) -> Path:
        """The state folder, which exists and is its owner's alone."""
        home = self.home.expanduser().resolve()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return home

    def for_sandbox(self, name: "SandboxName", root: Path) -> "SandboxSettings":
        # Here, so that the commands which run no task do not load the sandboxes.
        from kraftbot.sandbox.choose import SandboxSettings

        key_files = filter(None, [self.github_private_key_file])
        return SandboxSettings(
            name=name,
            root=root,
            hidden=[self.state, *(file.expanduser().resolve() for file in key_files)],
            allow=self.network_allow,
            worker_image=self.worker_image,
            cluster=ClusterSettings(
                self.kubernetes_namespace, self.kubernetes_volume_gb, self.kubernetes_storage_class
            ),
        )

    @property
    def database(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.state / 'kraftbot.db'}"


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"KRAFT_{str(each['loc'][0]).upper()}: {each['msg']}." for each in error.errors())
        raise BadSettings("\n".join(faults)) from None
