"""How to run a coding CLI, which model a profile means, and what a model costs."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files as package_files
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kraftbot.chain.document import parse
from kraftbot.chain.errors import Invalid, hint
from kraftbot.chain.fields import Argv, Dollars, Env, Id, RepoPath, Section
from kraftbot.chain.validation import validate

ProviderName = Literal["anthropic", "openai", "gemini"]
LogFormat = Literal["claude", "codex", "gemini"]

PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+)\}")
_PLACEHOLDERS = (
    *("endpoint", "token", "model", "effort", "budget_usd"),
    *("prompt_file", "config", "inputs", "results", "tree", "home"),
)


class Harness(Section):
    """Under a shipped harness's name, only what differs from it."""

    program: str = ""
    """A name on the server's PATH, or an absolute path."""
    provider: ProviderName | None = None
    """Whose API the CLI speaks."""
    args: Argv = ()
    model_args: Argv = ()
    """Added when the task has a model."""
    effort_args: Argv = ()
    """Added when the task has an effort."""
    budget_args: Argv = ()
    """Makes the CLI stop by itself when it has spent {budget_usd}."""
    network_args: Argv = ()
    """Added when the task has network."""
    offline_args: Argv = ()
    """Added when it has none."""
    env: Env = Field(default_factory=dict)
    files: dict[RepoPath, str] = Field(default_factory=dict)
    """What {config}, a new folder for each run, starts out with."""
    log: LogFormat | None = None
    """The format of its standard output. Without one, it is asked to report its usage."""
    last_line: str = ""
    """Text in the line of output that ends its turn. If it lingers after that, it is ended."""
    notes: str = ""
    """Added to every prompt."""
    escape: str = ""
    """Characters that the CLI would take for commands in a prompt, and that get a backslash."""
    native: str = ""
    """For an npm launcher, the pattern in node_modules of the binary to run in its place."""
    folder: str = ""
    """What the sandbox is shown. By default the program's npm package, or the program alone."""
    key_variable: str = ""
    """The server's environment variable that holds the key, if not the provider's usual one."""
    base_url: str = ""
    """Where the gateway sends requests, if not to the provider's usual address."""

    @model_validator(mode="after")
    def _placeholders_are_known(self) -> Self:
        for key, text in self._templates():
            for name in PLACEHOLDER.findall(text):
                if name not in _PLACEHOLDERS:
                    raise Invalid(f"There is no {{{name}}}. {hint(name, _PLACEHOLDERS)}", key)
        return self

    def _templates(self) -> Iterator[tuple[str, str]]:
        for key, value in self:
            if isinstance(value, tuple | dict):
                texts = value.values() if isinstance(value, dict) else value
                yield from ((key, text) for text in texts)

    def over(self, below: "Harness") -> "Harness":
        written = {key: getattr(self, key) for key in self.model_fields_set}
        merged = {"env": below.env | self.env, "files": below.files | self.files}
        return below.but(**written | merged)


class Choice(Section):
    model: str | None = None
    effort: str | None = None


class Price(Section):
    """Dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    """By default, as much as `input`."""
    cache_write: Dollars | None = None
    """By default, as much as `input`."""


Profiles = dict[Id, dict[Id, Choice]]


class Shipped(Section):
    harnesses: dict[Id, Harness]
    profiles: Profiles


@cache
def shipped() -> Shipped:
    data = (package_files("kraftbot.chain") / "shipped/harnesses.yaml").read_bytes()
    return validate(Shipped, parse("(shipped) harnesses.yaml", data))


def every_harness(own: Mapping[str, Harness]) -> dict[str, Harness]:
    """The operator's first, since the first that has a key is the default."""
    below = shipped().harnesses
    laid = {name: harness.over(below.get(name, Harness())) for name, harness in own.items()}
    return laid | {name: harness for name, harness in below.items() if name not in own}


def every_profile(own: Profiles) -> Profiles:
    below = shipped().profiles
    return {name: below.get(name, {}) | own.get(name, {}) for name in below | own}


def check_profiles(profiles: Profiles, own: Mapping[str, Harness]) -> None:
    for profile, choices in profiles.items():
        for name in choices:
            if name not in (known := every_harness(own)):
                message = f"There is no harness '{name}'. {hint(name, known)}"
                raise Invalid(message, "profiles", profile, name)


def _complete(own: dict[str, Harness]) -> dict[str, Harness]:
    for name, harness in every_harness(own).items():
        for key in ("program", "provider"):
            if not getattr(harness, key):
                raise Invalid(f"The harness '{name}' needs '{key}'. Add it.", name)
    return own


Harnesses = Annotated[dict[Id, Harness], AfterValidator(_complete)]
