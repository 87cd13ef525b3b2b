"""The `standin` fixture: a GitHub that fails the test if it, or the bot, strays from the real API.

For Enterprise Server's addresses, parametrize it indirectly with `{"enterprise": True}`.
"""

import pytest

from tests.support.github_rig import checked_standin, github_rig, receiving


@pytest.fixture
async def standin(request):
    async with checked_standin(**getattr(request, "param", {})) as standin:
        yield standin


@pytest.fixture
async def github(standin):
    """The client and a repository."""
    async with github_rig(standin) as rig:
        yield rig


@pytest.fixture
async def receiver(standin):
    async with receiving(standin) as receiver:
        yield receiver
