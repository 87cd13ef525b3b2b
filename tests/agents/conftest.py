import pytest

from kraftbot.redaction import forget_secret
from tests.agents.model import Model
from tests.agents.rig import KEY
from tests.support.docker import docker_engine  # noqa: F401


@pytest.fixture
async def model(aiohttp_server):
    model = Model()
    model.url = str((await aiohttp_server(model.app)).make_url("")).rstrip("/")
    yield model
    # Another test's server may get the same port.
    forget_secret(model.url)


@pytest.fixture
def give_key(idle_bot, model, monkeypatch):
    def give(provider):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        version = "/v1" if provider == "OPENAI" else ""
        monkeypatch.setenv(f"{provider}_BASE_URL", model.url + version)

    return give
