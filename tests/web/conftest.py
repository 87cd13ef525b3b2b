import re

import pytest


@pytest.fixture
async def link(idle_bot, capsys, monkeypatch):
    """What a server with no credentials printed."""
    monkeypatch.setattr(type(idle_bot.github), "environment", {})
    await idle_bot.start()
    idle_bot.github.webhook_url = None
    return re.search(r"http\S+/setup\S+", capsys.readouterr().out)[0]
