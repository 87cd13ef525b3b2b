"""Keeping secrets out of logs and comments."""

import re

MASK = "[redacted]"

_SHAPES = re.compile(
    r"""
      \bgh[pousr]_[A-Za-z0-9_.-]{20,}       # GitHub tokens, which may embed a JWT
    | \bgithub_pat_[A-Za-z0-9_]{20,}
    | \bsk-(?:ant|proj|svcacct)-[A-Za-z0-9_-]{20,}
    | \bsk-[A-Za-z0-9]{40,}
    | \bAIza[A-Za-z0-9_-]{35}
    | \bAKIA[A-Z0-9]{16}\b
    | -----BEGIN[ A-Z]{0,20}PRIVATE\ KEY-----[A-Za-z0-9+/=\s\\]*(?:-----END[ A-Z]{0,40}-----)?
    """,
    re.VERBOSE,
)
_STARTS = (*(f"gh{kind}_" for kind in "pousr"), "github_pat_", "sk-", "AIza", "AKIA", "-----BEGIN")
# Anything shorter would mask ordinary words.
_SHORTEST_SECRET = 8
_secrets: set[str] = set()


def keep_secret(secret: str) -> None:
    """From now on, mask this value in all that the process writes."""
    if len(secret) >= _SHORTEST_SECRET:
        _secrets.add(secret)


def forget_secret(secret: str) -> None:
    """Stop masking a value that has expired."""
    _secrets.discard(secret)


def redact(text: str) -> str:
    for secret in tuple(_secrets):
        text = text.replace(secret, MASK)
    # Looking for the beginnings first is many times quicker, and most text has none.
    return _SHAPES.sub(MASK, text) if any(start in text for start in _STARTS) else text
