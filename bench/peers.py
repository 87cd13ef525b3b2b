"""Kraft, Probot and PR-Agent, as `script/install/peers` left them."""

import asyncio
import contextlib
import sys
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from bench import workload
from bench.processes import TOOLS, Server, run, scratch, serving, until
from kraftbot.demo.github import StandIn

_PEERS = TOOLS / "peers"
_KRAFT = _PEERS / "kraft/bin/kraft"
_COMPLETED = "work_item_completed"
_TRIES = 3


@dataclass(frozen=True)
class Kraft:
    folder: Path

    @property
    def _env(self) -> dict[str, str]:
        return {"KRAFT_HOME": str(self.folder / "home"), "KRAFT_NO_UPDATE_CHECK": "1"}

    def serving(self) -> contextlib.AbstractAsyncContextManager[Server]:
        argv = ("admin", "start", "--host", "127.0.0.1", "--port", "{port}")
        return serving(_KRAFT, *argv, folder=self.folder, env=self._env, health="/api/health")

    async def set_up(self, cycles: int) -> None:
        repo, config = self.folder / "repo", self.folder / "home/config"
        repo.mkdir()
        for name, text in workload.project().items():
            (repo / name).write_text(text)
        (self.folder / ".gitconfig").write_text("[user]\nname = Bench\nemail = b@example.com\n")
        script = "git init -qb main && git add . && git commit -qm Start"
        await run("sh", "-c", script, cwd=repo, env={"HOME": str(self.folder)})
        # Its first start writes the configuration that we then change.
        async with self.serving():
            pass
        known = {"path": str(repo), "name": "repo", "test_command": "", "setup_command": ""}
        files = {
            "policy.yaml": {**workload.OPERATOR, "auto_escalate_stuck": False},
            "repos.yaml": {"repos": [{**known, "enabled": True, "managed": True}]},
            "chains/bench.yaml": {"id": "bench", "nodes": [workload.loop(cycles)]},
        }
        for name, content in files.items():
            (config / name).write_text(yaml.safe_dump(content))

    async def run_items(self, server: Server, count: int) -> list[list[workload.Moment]]:
        """Start so many items at once. Each history begins when they were asked for."""
        for _ in range(_TRIES):
            sent_at = time.time()
            ids = await asyncio.gather(*(self._create(server) for _ in range(count)))
            histories = [await _history_when_over(server, id) for id in ids]
            if all(_COMPLETED in dict(history) for history in histories):
                return [[("sent", sent_at), *history] for history in histories]
            print("One of Kraft's items stopped, so its round is run again.", file=sys.stderr)
        raise RuntimeError(f"Kraft's items stopped in {_TRIES} rounds running.")

    async def _create(self, server: Server) -> str:
        repo = str(self.folder / "repo")
        order = {"title": "Bench", "repo": repo, "chain": "bench", "autostart": True}
        async with server.http.post("/api/work-items", json=order) as response:
            return str((await response.json())["id"])


async def _history_when_over(server: Server, id: str) -> list[workload.Moment]:
    events: list[Any] = []

    async def is_done() -> bool:
        async with server.http.get(f"/api/work-items/{id}/events") as response:
            events[:] = await response.json()
        return any(event["type"] in (_COMPLETED, "work_item_needs_human") for event in events)

    # Seldom, so that asking does not slow it. The times come from its own events.
    await until(is_done, every=0.5)
    return [(e["type"], datetime.fromisoformat(e["created_at"]).timestamp()) for e in events]


@contextlib.asynccontextmanager
async def kraft(cycles: int) -> AsyncIterator[Kraft]:
    with scratch() as folder:
        peer = Kraft(folder)
        await peer.set_up(cycles)
        yield peer


@contextlib.asynccontextmanager
async def probot(github: StandIn) -> AsyncIterator[str]:
    """Where an app with an empty handler takes deliveries."""
    env = {
        "APP_ID": str(github.app.id),
        "PRIVATE_KEY": github.private_key,
        "WEBHOOK_SECRET": github.deliveries.secret,
        "HOST": "127.0.0.1",
        "PORT": "{port}",
        "LOG_LEVEL": "warn",
        "NODE_ENV": "production",
    }
    with scratch() as folder:
        app = folder / "app.mjs"
        app.write_text('export default (app) => app.on("pull_request", async () => {});\n')
        program = _PEERS / "probot/node_modules/.bin/probot"
        async with serving(program, "run", app, folder=folder, env=env, health="/ping") as server:
            yield f"{server.url}/api/github/webhooks"


@contextlib.asynccontextmanager
async def pr_agent(github: StandIn) -> AsyncIterator[str]:
    """Where its GitHub App server takes deliveries."""
    env = {
        "GITHUB__APP_ID": str(github.app.id),
        "GITHUB__PRIVATE_KEY": github.private_key,
        "GITHUB__WEBHOOK_SECRET": github.deliveries.secret,
        "GITHUB__BASE_URL": github.api_url,
        "OPENAI__API_BASE": github.url,
        "CONFIG__LOG_LEVEL": "WARNING",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    program, app = _PEERS / "pr-agent/bin/uvicorn", "pr_agent.servers.github_app:app"
    options = ("--host", "127.0.0.1", "--port", "{port}", "--no-access-log")
    with scratch() as folder:
        async with serving(program, app, *options, folder=folder, env=env, health="/") as server:
            yield f"{server.url}/api/v1/github_webhooks"
