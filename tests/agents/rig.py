"""What the tests of agents share."""

from kraftbot.store.blobs import log_of
from tests.support.chains import node

KEY = "invented-model-key-4f1c9e77"
PROVIDERS = {"claude": "ANTHROPIC", "codex": "OPENAI", "gemini": "GEMINI"}
READ = {"id": "read", "extends": "code_review"}
MEND = {"id": "mend", "extends": "repair"}
JUDGE = {"id": "judge", "extends": "strict_judge"}


def looping(*tasks):
    return node("check", *(tasks or [READ]), fix_loop={"tasks": [MEND], "judge": JUDGE})


async def run_pull(bot, *nodes, files=None, change=None, **chain):
    repo = await bot.repo(*(nodes or [node("check", READ)]), files=files, **chain)
    pull = await repo.open_pull(change or {"a.txt": "BAD\n"})
    await bot.settle(90)
    return pull


async def finished(bot, pull):
    return await bot.events(pull, "task_finished")


async def log_of_task(bot, event):
    return (await bot.service.context.blobs.get(log_of(event["session_id"]))).decode()
