"""Fetches that are asked for at the same time, and what a new head has lost."""

import asyncio

from kraftbot.errors import Unavailable
from kraftbot.git.command import Remote
from kraftbot.git.mirror import Mirror


class CountingMirror(Mirror):
    fetches = 0

    async def git(self, *args, **options):
        self.fetches += args[0] == "fetch"
        return await super().git(*args, **options)


async def fetch_at_once(project, mirror, *branches):
    remote = Remote(str(project.root))
    fetches = (mirror.fetch(remote, [f"refs/heads/{branch}"]) for branch in branches)
    return await asyncio.gather(*fetches, return_exceptions=True)


async def test_callers_who_wait_share_one_fetch(project, tmp_path):
    mirror, branches = CountingMirror(tmp_path / "mirror"), ["main", "change"] * 3
    fetched = await fetch_at_once(project, mirror, *branches)
    assert fetched == [[project.git("rev-parse", branch)] for branch in branches]
    assert mirror.fetches == 2


async def test_a_missing_ref_fails_only_its_own_caller(project, tmp_path):
    mirror = Mirror(tmp_path / "mirror")
    _, before, missing, after = await fetch_at_once(
        project, mirror, "main", "change", "gone", "change"
    )
    assert before == after == [project.git("rev-parse", "change")]
    assert isinstance(missing, Unavailable)


async def test_only_a_commit_that_was_dropped_is_lost(project, tmp_path):
    kept, dropped, rebased = (
        project.commit({name: "x\n"}).git("rev-parse", "HEAD") for name in ("b", "c", "d")
    )
    project.git("switch", "-qc", "forced", kept)
    project.git("cherry-pick", rebased)
    mirror = Mirror(tmp_path / "mirror")
    _, (head,) = await fetch_at_once(project, mirror, "change", "forced")

    assert await mirror.lost_from(head, [kept, "1" * 40, dropped, rebased]) == [dropped]
