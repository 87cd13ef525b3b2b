"""A task's environment. It is built from nothing, so no secret of the server's can be in it."""

import os
import ssl
from collections.abc import Mapping
from pathlib import Path

from kraftbot.sandbox.caches import cache_variables
from kraftbot.sandbox.protocol import Command
from kraftbot.sandbox.runner import View

CA_BUNDLE = ".ca-bundle.pem"
_CA_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
)
_FIXED = {
    "CI": "true",
    "USER": "kraftbot",
    "LOGNAME": "kraftbot",
    "GIT_AUTHOR_NAME": "kraftbot",
    "GIT_AUTHOR_EMAIL": "kraftbot@localhost",
    "GIT_COMMITTER_NAME": "kraftbot",
    "GIT_COMMITTER_EMAIL": "kraftbot@localhost",
}


def task_environment(base: Mapping[str, str], view: View, command: Command) -> dict[str, str]:
    paths = view.paths
    own_programs = f"{paths.tree}/.venv/bin:{paths.tree}/node_modules/.bin"
    env = {
        "LANG": "C.UTF-8",
        **base,
        **_FIXED,
        **cache_variables(paths.home, network=command.network),
        "PATH": f"{own_programs}:{base['PATH']}:{paths.home}/.local/bin",
        "HOME": paths.home,
        "TMPDIR": view.tmp,
        "KRAFT_RESULT_PATH": paths.result,
        # HOME lasts, and one task's git settings must not reach the next.
        "GIT_CONFIG_GLOBAL": f"{view.tmp}/.gitconfig",
    }
    if command.network and ca_bundle():
        env |= dict.fromkeys(_CA_VARIABLES, f"{paths.inputs}/{CA_BUNDLE}")
    return env | dict(command.env)


def proxy_variables(url: str) -> dict[str, str]:
    names = {"http_proxy": url, "https_proxy": url, "no_proxy": "localhost,127.0.0.1,::1"}
    return {**names, **{k.upper(): v for k, v in names.items()}, "NODE_USE_ENV_PROXY": "1"}


def ca_bundle() -> Path | None:
    """The authorities that the operator trusts: their package mirror may need one of them."""
    named = [os.environ.get(name) for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")]
    usual = [ssl.get_default_verify_paths().cafile, "/etc/ssl/certs/ca-certificates.crt"]
    return next((Path(p) for p in (*named, *usual) if p and Path(p).is_file()), None)
