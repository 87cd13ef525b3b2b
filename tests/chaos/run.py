"""Pull requests through their loops while the server is killed and the forge misbehaves.

python -m tests.chaos.run --pulls 200 --kills 50 --seed 1 [--replicas]
"""

import argparse
import asyncio
import contextlib
import itertools
import random
import re
import tempfile
import time
from pathlib import Path

from kraftbot.conversation import markers
from kraftbot.demo.github import StandIn
from kraftbot.demo.github.actions import Job
from kraftbot.demo.github.records import Annotation
from kraftbot.demo.process import ServerProcess
from tests.support.chains import LINT, forge, gate, kraft, node, sh, writes
from tests.support.postgres import free_port, running_postgres

# Every task depends on the tree alone, so that running it twice changes nothing.
MEND_ONE = """
if grep -q stubborn a.txt && ! grep -q '## Steers' "$KRAFT_INSTRUCTION_PATH"; then exit; fi
sed -i 's/BAD twice/BAD once more/; t; s/BAD/good/' a.txt
"""
JUDGE = f"if grep -q stubborn a.txt; then {writes(verdict='stop_needs_human', concerns='No.')}; fi"
CHECK = node("check", LINT, repair=MEND_ONE, judge=JUDGE)
PAUSE = node("pause", sh("pause", "sleep 0.2"))
LOST_RUNNER = Job(
    conclusion="failure",
    log=None,
    annotations=[Annotation("The hosted runner lost communication with the server.")],
)
REPOSITORIES = {
    "acme/plain": kraft(CHECK, PAUSE),
    "acme/gated": kraft(CHECK, gate(), node("merge", forge("merge", "merge"))),
    "acme/asking": kraft(CHECK, rules={"push": "ask"}),
    "acme/ci": kraft(
        CHECK, node("ci", forge("ci", "ci")), rules={"ci": {"settle": "0.1s", "grace": "1h"}}
    ),
}
PATIENCE = 1_800


class Stories:
    """What people do. Each ends when its pull request has nothing more to wait for."""

    def __init__(self, github, repos):
        self.github, self.repos = github, repos

    async def until(self, happened):
        async with asyncio.timeout(PATIENCE):
            while not happened():
                await asyncio.sleep(0.1)

    async def check_says(self, pull, title):
        await self.until(lambda: pull.check and pull.check.title == title)

    async def open(self, repo, text, title, **keys):
        pull = await self.repos[f"acme/{repo}"].open_pull({"a.txt": text}, **keys)
        await self.check_says(pull, title)
        return pull

    async def clean(self):
        return await self.open("plain", "fine\n", "Passed")

    async def two_cycles(self):
        return await self.open("plain", "BAD twice\n", "Passed")

    async def stuck(self):
        return await self.open("plain", "BAD stubborn\n", "Stuck in check")

    async def steered(self):
        pull = await self.stuck()
        await pull.reply(pull.threads[0], "Make it good.")
        await self.check_says(pull, "Passed")
        return pull

    async def outsider(self):
        fork = await self.repos["acme/plain"].fork(f"outsider{self.github.next_id()}")
        pull = await self.open("plain", "BAD\n", "Waiting for a maintainer to start it", fork=fork)
        await pull.comment("/kraft start")
        await self.check_says(pull, "Passed")
        return pull

    async def approved(self):
        pull = await self.open("gated", "BAD\n", "Waiting for approval at signoff")
        await pull.comment("/kraft approve")
        await self.until(lambda: pull.merged)
        return pull

    async def asked(self):
        pull = await self.open("asking", "BAD\n", "A repair is ready to apply")
        await pull.comment("/kraft push")
        await self.check_says(pull, "Passed")
        return pull

    async def rerun(self):
        pull = await self.open("ci", f"fine {self.github.next_id()}\n", "Running")
        run = await pull.start_workflow()
        await run.finish(LOST_RUNNER)
        await self.until(lambda: run.attempt == 2)
        await run.finish()
        await self.check_says(pull, "Passed")
        return pull

    ALL = (clean, two_cycles, stuck, steered, outsider, approved, asked, rerun)


def appearance(pull):
    """All that people see of a pull request, but for ids and commits."""

    def steady(comment):
        body = comment.body.split("\n", 1)[1] if markers.read(comment.body) else comment.body
        return re.sub(r"\b[0-9a-f]{7}(?:[0-9a-f]{33})?\b", "SHA", body), tuple(comment.reactions)

    runs = [run for run in pull.repo.ci.runs.values() if run.head_sha in pull.heads]
    return {
        "pushes": len(pull.heads),
        "comments": sorted(map(steady, pull.comments)),
        "threads": sorted(
            (t.note.line, t.resolved, tuple(map(steady, t.comments))) for t in pull.threads
        ),
        "check": (pull.check_state, pull.check.title),
        "attempts": [run.attempt for run in runs],
        "merged": pull.merged,
    }


async def unsettle(github, servers, kills, chance):
    if kills:
        github.faults.duplicate_deliveries(None, chance=0.2)
        github.faults.lose_answers(None, chance=0.05)
    for kill in range(kills):
        match chance.randrange(4):
            case 0:
                github.faults.fail(chance.randint(3, 12))
            case 1:
                github.faults.rate_limit(chance.randint(1, 2), secondary=chance.random() < 0.5)
            case 2:
                github.deliveries.hold()
                await asyncio.sleep(0.5)
                github.deliveries.release("shuffled")
        await asyncio.sleep(chance.uniform(0.2, 2.5))
        server = chance.choice(list(servers))
        await server.stop(kill=True)
        if kill == kills // 2 and len(servers) > 1:
            del servers[server]
        else:
            await server.start()


def leftovers(home):
    """Workspaces, and processes whose command line names the state folder."""
    found = [path.name for path in home.glob("sandbox/workspaces/*")]
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if str(home).encode() in (text := command_line.read_bytes()):
                found.append(text.decode(errors="replace"))
    return found


@contextlib.asynccontextmanager
async def installation(github, database_url):
    """One server, or two replicas that take the deliveries in turns. Yields each with its home."""
    async with contextlib.AsyncExitStack() as stack:
        servers = {}
        for _ in range(2 if database_url else 1):
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="chaos-"))
            own = {
                "KRAFT_HOME": home,
                "KRAFT_PORT": str(free_port()),
                "KRAFT_DATABASE_URL": database_url,
            }
            servers[await stack.enter_async_context(ServerProcess(github.environment | own))] = (
                Path(home)
            )

        async def balance():
            while True:
                for server in list(servers):
                    github.webhook_url = f"{server.url}/webhooks/github"
                    await asyncio.sleep(0.2)

        stack.callback(asyncio.create_task(balance()).cancel)
        yield servers


async def play(pulls, kills, seed, expected=None, database_url=""):
    """Each story's name, with how its pull request looked in the end."""
    chance = random.Random(seed)
    # Enterprise Server, which has no hourly limit on comments for 200 pull requests to meet.
    async with (
        StandIn(enterprise=True, seed=seed) as github,
        installation(github, database_url) as servers,
    ):
        repos = {
            name: await github.create_repo(name, files) for name, files in REPOSITORIES.items()
        }

        async def tell(story):
            await asyncio.sleep(chance.uniform(0, 2.5 * kills))
            return story.__name__, await story(Stories(github, repos))

        stories = itertools.islice(itertools.cycle(Stories.ALL), pulls)
        _, *ended = await asyncio.gather(
            unsettle(github, servers, kills, chance), *map(tell, stories)
        )
        looks = await _final_looks(github, ended, expected)

        github.faults.clear()
        for _, pull in ended:
            if pull.state == "open":
                await pull.close()
        await github.until(lambda: not any(map(leftovers, servers.values())), 120)
        return looks


async def _final_looks(github, ended, expected):
    """Once the bot has been silent for a while: longer if something still looks wrong."""
    while True:
        looks = [(name, appearance(pull)) for name, pull in ended]
        looks_right = expected is None or all(look == expected[name] for name, look in looks)
        writes_before = len(github.writes)
        with contextlib.suppress(TimeoutError):
            await github.until(
                lambda n=writes_before: len(github.writes) > n, 1.5 if looks_right else 65
            )
            continue
        return looks


async def differences(pulls, kills, seed, database_url=""):
    """The pull requests that did not end as in a calm run, with how they did."""
    calm = dict(await play(len(Stories.ALL), 0, seed))
    return [
        (name, {key: (look[key], calm[name][key]) for key in look if look[key] != calm[name][key]})
        for name, look in await play(pulls, kills, seed, calm, database_url)
        if look != calm[name]
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("--pulls", 200), ("--kills", 50), ("--seed", 1)):
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("--replicas", action="store_true", help="two, and one is killed for good")
    options, began = parser.parse_args(), time.monotonic()
    with running_postgres() if options.replicas else contextlib.nullcontext() as postgres:
        url = postgres.new_database() if postgres else ""
        different = asyncio.run(differences(options.pulls, options.kills, options.seed, url))
    print(*different, sep="\n")
    print(
        f"{options.pulls} pull requests, {options.kills} kills, {time.monotonic() - began:.0f} s:"
    )
    print(f"{len(different)} differ from a calm run, and nothing was left behind.")
    raise SystemExit(bool(different))
