import pytest

from kraftbot.errors import Unavailable
from kraftbot.forges.github.limits import CONTENT_LIMITS, Limits
from tests.support.github_rig import connect, repo_of


@pytest.fixture
async def pull(github, standin):
    pull = await github.repository.open_pull({"b": "b"})
    await github.api.pull(pull.number)
    standin.requests.clear()
    return pull


@pytest.mark.parametrize("status", [500, 503, 520])
async def test_a_read_outlasts_a_short_burst(github, standin, pull, status):
    standin.faults.fail(2, status=status)
    assert (await github.api.pull(1)).head_sha == pull.head


async def test_a_read_gives_up_on_a_long_burst(github, standin, pull):
    standin.faults.fail(None)
    with pytest.raises(Unavailable, match="502"):
        await github.api.pull(1)
    assert len(standin.requests) == 3


async def test_a_page_that_is_not_githubs_is_an_outage(github, standin, pull):
    standin.faults.fail(None, status=200)
    for read in (github.api.pull(1), github.api.open_pulls(), github.api.open_threads(1)):
        with pytest.raises(Unavailable):
            await read


@pytest.mark.parametrize("hang_up", [False, True])
async def test_a_write_whose_answer_is_lost_is_not_repeated(github, standin, pull, hang_up):
    standin.faults.lose_answers(hang_up=hang_up)
    with pytest.raises(Unavailable):
        await github.api.comment(1, "Once")
    assert [comment.body for comment in pull.comments] == ["Once"]


@pytest.mark.parametrize("read", ["pull", "open_threads"])
@pytest.mark.parametrize(
    ("limit", "wait"),
    [
        pytest.param({}, 300, id="primary"),
        pytest.param({"secondary": True}, 300, id="secondary"),
        pytest.param({"secondary": True, "retry_after": False}, 60, id="secondary-unsaid"),
    ],
)
async def test_a_rate_limit_holds_up_its_installation_alone(
    github, standin, pull, read, limit, wait
):
    sibling, other = await standin.create_repo("acme/two"), await standin.create_repo("else/one")
    standin.faults.rate_limit(300, account="acme", **limit)
    for attempt in (getattr(github.api, read)(1), github.forge.api(repo_of(sibling)).open_pulls()):
        with pytest.raises(Unavailable) as raised:
            await attempt
        assert raised.value.retry_after == pytest.approx(wait, abs=5)
    assert len(standin.requests) == 1
    assert await github.forge.api(repo_of(other)).open_pulls() == []


async def test_the_quota_is_remembered(github, pull):
    await github.api.open_threads(1)
    assert github.forge.quota == {github.repo.installation: 4999}


async def test_a_spent_budget_stops_content_but_not_reads(github, standin, pull):
    async with connect(standin, write_limits=[(2, 60)]) as forge:
        api = forge.api(github.repo)
        await api.edit_comment(await api.comment(1, "One"), "Two")
        with pytest.raises(Unavailable, match="budget"):
            await api.comment(1, "Three")
        assert [comment.body for comment in await api.comments(1)] == ["Two"]


def test_the_budget_allows_80_a_minute_and_500_an_hour():
    limits, now, written = Limits(CONTENT_LIMITS), 0, []
    while len(written) < 501:
        try:
            limits.spend_write(now)
            written.append(now)
        except Unavailable as error:
            now += error.retry_after
    assert (written[79], written[80], written[499], written[500]) == (0, 60, 360, 3600)


def test_a_limit_of_unknown_length_backs_off_and_lifts():
    limits = Limits()
    waits = [limits.block({}, now).retry_after for now in (0, 0, 60, 180, 5000)]
    assert waits == [60, 60, 120, 240, 60]
    with pytest.raises(Unavailable):
        limits.check(5059)
    limits.check(5060)
