import pytest

from tests.chaos.run import differences


@pytest.mark.heavy
async def test_nothing_is_lost_or_doubled_by_one_server():
    assert await differences(pulls=8, kills=4, seed=1) == []


@pytest.mark.heavy
async def test_nor_by_two_replicas_of_which_one_is_killed_for_good(postgres):
    assert await differences(pulls=8, kills=3, seed=2, database_url=postgres.new_database()) == []
