"""The server image, started by Compose, with the tests' own engine in the part of `engine`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.docker import IMAGE, running_engine

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[2]
COMPOSE = ROOT / ".tools/compose/bin/docker-compose"
SERVER = ROOT / ".tools/images/server.tar"
USER = 10001


@pytest.fixture
def compose():
    if not COMPOSE.exists():
        pytest.skip("needs Compose: run `script/test --all`")
    return [str(COMPOSE), "--file", str(ROOT / "compose.yaml")]


def test_the_engine_has_each_of_the_servers_volumes_at_the_same_path(compose):
    config = subprocess.check_output([*compose, "config", "--no-env-resolution", "--format=json"])
    services = json.loads(config)["services"]
    server, engine = (
        {volume["target"]: volume["source"] for volume in services[name]["volumes"]}
        for name in ("server", "engine")
    )
    assert "/var/lib/kraftbot" in server
    assert server.items() <= engine.items()
    assert (
        f"--host={services['server']['environment']['DOCKER_HOST']}"
        in services["engine"]["command"]
    )


def test_a_pull_request_is_repaired_by_the_server_in_its_container(compose):
    if not SERVER.exists():
        pytest.skip("needs the server image: run `script/test --all`")
    with running_engine("docker") as engine:
        with SERVER.open("rb") as body:
            size = {"Content-Length": str(SERVER.stat().st_size)}
            engine.request("POST", "/v1.41/images/load", body, size)
        home, override = engine.folder / "state", engine.folder / "override.yaml"
        home.mkdir(mode=0o700)
        os.chown(home, USER, USER)
        os.chown(engine.socket, 0, USER)
        server = {
            "image": "localhost/kraftbot-server",
            # This engine has no bridge. Its "host" network is a namespace of its own.
            "network_mode": "host",
            "environment": {"KRAFT_HOME": str(home), "KRAFT_WORKER_IMAGE": IMAGE},
            "volumes": [f"{home}:{home}", f"{engine.socket}:/run/engine/docker.sock"],
        }
        # Nothing of the .env of whoever runs the tests may reach this server.
        without = "    ports: !reset []\n    env_file: !reset []\n"
        override.write_text(yaml.safe_dump({"services": {"server": server}}) + without)

        in_its_network = ["nsenter", f"--net=/proc/{engine._process.pid}/ns/net"]
        subprocess.run([*in_its_network, "ip", "link", "set", "lo", "up"], check=True)
        story = [sys.executable, "-m", "tests.images.story", *compose, "--file", override]
        environment = os.environ | {"DOCKER_HOST": engine.url}
        subprocess.run([*in_its_network, *story], cwd=ROOT, env=environment, check=True)
