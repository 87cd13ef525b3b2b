import pytest

from tests.chaos.run import differences


@pytest.mark.heavy
async def test_nothing_is_lost_or_doubled_in_a_short_run():
    assert await differences(pulls=16, kills=5, seed=1) == []
