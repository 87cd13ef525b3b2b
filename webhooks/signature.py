"""`X-Hub-Signature-256`, as GitHub and Gitea send it."""

import hmac

from webhooks.events import BadSignature


def sign(body: bytes, secret: bytes) -> str:
    return "sha256=" + hmac.digest(secret, body, "sha256").hex()


def verify(signature: str | None, body: bytes, secret: bytes) -> None:
    if not secret:
        raise BadSignature("no webhook secret is set, and anyone can sign with an empty one")
    if not signature:
        raise BadSignature("the delivery has no SHA-256 signature")
    # compare_digest raises TypeError on text that is not ASCII.
    if not (signature.isascii() and hmac.compare_digest(signature, sign(body, secret))):
        raise BadSignature("the signature does not match the body")
