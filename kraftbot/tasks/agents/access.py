"""Each provider's key and address, which only the server ever reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kraftbot.chain.harnesses import Harness, ProviderName
from kraftbot.redaction import keep_secret


@dataclass(frozen=True)
class _Usual:
    key_variable: str
    url_variables: tuple[str, ...]
    url: str


_USUAL: dict[ProviderName, _Usual] = {
    "anthropic": _Usual("ANTHROPIC_API_KEY", ("ANTHROPIC_BASE_URL",), "https://api.anthropic.com"),
    "openai": _Usual("OPENAI_API_KEY", ("OPENAI_BASE_URL",), "https://api.openai.com/v1"),
    "gemini": _Usual(
        "GEMINI_API_KEY",
        ("GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"),
        "https://generativelanguage.googleapis.com",
    ),
}


@dataclass(frozen=True)
class Access:
    provider: ProviderName
    key_setting: str
    url_setting: str
    key: str = field(repr=False)
    url: str = field(repr=False)


def access_of(name: str, harness: Harness, environ: Mapping[str, str]) -> Access:
    assert harness.provider, "a harness without one does not load"
    usual = _USUAL[harness.provider]
    key_setting = harness.key_variable or usual.key_variable
    urls = {f"harnesses.{name}.base_url": harness.base_url}
    urls |= {variable: environ.get(variable, "") for variable in usual.url_variables}
    url_setting = next((setting for setting, url in urls.items() if url), usual.url_variables[0])
    url = urls[url_setting].strip().rstrip("/")
    key = environ.get(key_setting, "").strip()
    return Access(harness.provider, key_setting, url_setting, key, url or usual.url)


def keep_secrets(own: Mapping[str, Harness], environ: Mapping[str, str]) -> None:
    """Addresses too: a proxy's may hold a password."""
    variables = [harness.key_variable for harness in own.values()]
    variables += [
        v for usual in _USUAL.values() for v in (usual.key_variable, *usual.url_variables)
    ]
    for secret in (*(environ.get(v, "") for v in variables), *(h.base_url for h in own.values())):
        keep_secret(secret.strip().rstrip("/"))
