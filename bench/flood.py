"""Signed deliveries from wrk, as fast as a server answers them."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.processes import TOOLS, run
from bench.workload import Json
from kraftbot.demo.github import PullRequest
from webhooks.signature import sign

_CONNECTIONS = 32
_SCRIPT = Path(__file__).with_name("flood.lua")


@dataclass(frozen=True)
class Flooded:
    answered: int
    seconds: float
    p99: float

    @property
    def rate(self) -> float:
        return self.answered / self.seconds


def labelled(pull: PullRequest) -> Json:
    """GitHub's own example of a label being added, made to be about this pull request."""
    examples = json.loads((TOOLS / "github/examples.json").read_text())
    (listed,) = (each["examples"] for each in examples if each["name"] == "pull_request")
    payload: Json = next(each for each in listed if each["action"] == "labeled")
    payload["repository"] |= {"id": pull.repo.id, "full_name": pull.repo.name}
    payload["installation"] = {"id": pull.repo.installation}
    payload["number"] = payload["pull_request"]["number"] = pull.number
    return payload


class Flood:
    def __init__(self, folder: Path, payloads: Sequence[Json], secret: str) -> None:
        bodies = [json.dumps(payload, separators=(",", ":")).encode() for payload in payloads]
        self._folder = folder
        self._files = [folder / sign(body, secret.encode()) for body in bodies]
        for file, body in zip(self._files, bodies, strict=True):
            file.write_bytes(body)

    async def at(self, url: str, seconds: int = 2) -> Flooded:
        options = ("-t1", f"-c{_CONNECTIONS}", f"-d{seconds}s", "--timeout=10s", "-s", _SCRIPT)
        prefix = str(uuid.uuid4())[:23]
        said = await run("wrk", *options, url, "--", prefix, *self._files, cwd=self._folder)
        answered, failed, took, p99 = map(float, said.splitlines()[-1].split())
        if failed:
            raise RuntimeError(f"{url} refused {failed:.0f} deliveries:\n{said}")
        return Flooded(int(answered), took, p99)
