"""The App's manifest. `app.yml` is linked into this package so that the wheel carries it."""

from importlib.resources import files
from typing import Any

import yaml


def load_manifest() -> dict[str, Any]:
    return dict(yaml.safe_load(files(__package__).joinpath("app.yml").read_bytes()))
