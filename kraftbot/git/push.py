"""Pushing, so that history is never rewritten and nothing that was removed comes back."""

import re

from kraftbot.errors import Refused, Unavailable
from kraftbot.git.command import GitError, Remote
from kraftbot.git.mirror import Mirror, as_text, remote_config

_FORBIDDEN = re.compile(
    r"error: 40[34]|Permission .* denied|repository .* not found", re.IGNORECASE
)
_SERVER_TROUBLE = re.compile(
    r"internal server error|unpacker error|cannot lock ref|failed to (lock|update ref)",
    re.IGNORECASE,
)
_REASON_LIMIT = 300


async def push(mirror: Mirror, remote: Remote, commit: str, branch: str, lease: str) -> None:
    """Move `branch` from `lease` to `commit`. Harmless if it is there already."""
    if not await mirror.is_ancestor(lease, commit):
        raise Refused("it would not be a fast-forward")
    ref, config = f"refs/heads/{branch}", remote_config(remote)
    options = ("--porcelain", f"--force-with-lease={ref}:{lease}")
    try:
        await mirror.git("push", *options, "--", remote.url, f"{commit}:{ref}", config=config)
    except GitError as error:
        verdict = as_text(error.stdout)
        if "(stale info)" not in verdict:
            raise _failure(verdict, error.stderr) from None
        if not await mirror.git("ls-remote", "--", remote.url, ref, config=config):
            raise Refused("the branch was deleted") from None
        raise Unavailable("someone else has pushed to the branch") from None


def _failure(verdict: str, stderr: str) -> Exception:
    said = re.findall(r"^remote: *(?:error: )?(\S.*?) *$", stderr, re.MULTILINE)
    rejected = re.search(r"\[remote rejected\] \((.*)\)", verdict)
    if rejected and not _SERVER_TROUBLE.search(rejected[1]):
        return Refused(f"the forge refused it: {' '.join(said or [rejected[1]])[:_REASON_LIMIT]}")
    if _FORBIDDEN.search(stderr):
        return Refused("the bot may not write to that branch")
    return Unavailable(f"the push did not get through: {stderr[:_REASON_LIMIT]}")
