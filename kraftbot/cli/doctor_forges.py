"""The doctor's checks of the forges that the settings name."""

from collections.abc import AsyncIterator
from pathlib import Path

from kraftbot.diagnosis import Diagnosis
from kraftbot.errors import Unavailable
from kraftbot.service.forges import connect
from kraftbot.service.settings import Settings


async def credentials(settings: Settings) -> AsyncIterator[Diagnosis]:
    from kraftbot.forges.gitea import Gitea
    from kraftbot.forges.github.doctor import examine

    forges = connect(settings).forges
    if not forges:
        mend = "Run `kraftbot serve` and open the link that it prints, or set KRAFT_GITEA_URL."
        yield Diagnosis("failure", "credentials", "no forge is set up", mend)
    if (app := settings.github_app_id) and settings.github_private_key_file:
        key = settings.github_private_key_file.expanduser()
        yield _key_file(key)
        api_url, public_url = settings.github_api_url, settings.public_url
        async for each in examine(app, key.read_text(), api_url, public_url):
            yield each
    if isinstance(gitea := forges.get("gitea"), Gitea):
        try:
            yield _gitea(await gitea.shortcomings())
        except Unavailable as outage:
            mend = "Check KRAFT_GITEA_URL, and this machine's way to it."
            yield Diagnosis("failure", "Gitea", str(outage), mend)
        finally:
            await gitea.close()


def _key_file(path: Path) -> Diagnosis:
    if path.stat().st_mode & 0o004:
        return Diagnosis("warning", "key file", f"anyone may read {path}", f"chmod 600 {path}")
    return Diagnosis("ok", "key file", str(path))


def _gitea(shortcomings: list[str]) -> Diagnosis:
    if shortcomings:
        mend = "Give the account and KRAFT_GITEA_TOKEN those rights, and check KRAFT_GITEA_URL."
        return Diagnosis("failure", "Gitea", "; ".join(shortcomings), mend)
    return Diagnosis("ok", "Gitea", "the token and the account have the rights that they need")
