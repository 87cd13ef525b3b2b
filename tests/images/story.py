"""What a new user does with Compose. A program, so that it can run in the engine's network.

Its arguments are the Compose command.
"""

import asyncio
import json
import re
import sys

from kraftbot.demo.github import StandIn
from tests.support.chains import kraft, node, sh
from tests.web.visitor import describe, visit

SERVER = "http://localhost:8080"


async def compose(*args):
    process = await asyncio.create_subprocess_exec(
        *sys.argv[1:], *args, stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE
    )
    said = (await process.communicate())[0].decode()
    assert process.returncode == 0, said
    return said


async def set_up(github):
    link = re.search(r"http\S+/setup\S+", await compose("logs", "server"))[0]
    action, manifest = await describe(link, address=SERVER, server=github.url, organisation="acme")
    back = await visit(action, "POST", data={"manifest": manifest})
    assert (await visit(back.headers["Location"])).status == 200


async def main():
    async with StandIn(enterprise=True) as github:
        # It returns once the image's own health check has passed.
        await compose("up", "--no-deps", "--no-build", "--wait", "server")
        await set_up(github)
        check = node("check", sh("lint", "! grep BAD a.txt"), repair="sed -i s/BAD/good/ a.txt")
        files = kraft(check, setup="echo ready")
        pull = await (await github.create_repo("acme/shop", files)).open_pull({"a.txt": "BAD\n"})
        await github.until(lambda: pull.check and pull.check.conclusion, timeout=120)
        assert (await pull.read("a.txt"), pull.check_state) == (b"good\n", "success"), pull.check

        inside = ("exec", "-T", "server")
        print(await compose(*inside, "kraftbot", "doctor"))
        user, token = (await compose(*inside, "sh", "-c", "id -u; cat $KRAFT_HOME/*-token")).split()
        page = await visit(pull.check.details_url, headers={"Authorization": f"Bearer {token}"})
        assert (user, "+good" in page.text) == ("10001", True)

        await compose("stop", "server")
        assert json.loads(await compose("ps", "--all", "--format=json"))["ExitCode"] == 0


async def with_the_servers_log():
    try:
        await main()
    finally:
        print(await compose("logs", "--tail=40", "server"))


if __name__ == "__main__":
    asyncio.run(with_the_servers_log())
