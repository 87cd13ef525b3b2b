"""What the tests of agents share."""

from pathlib import Path

from kraftbot.store.blobs import log_of
from tests.support.chains import finding, node, writes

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


def reviews(file="a.txt"):
    """Finds the first BAD line, under a message that differs from line to line."""
    found = writes(findings=[finding("WHAT", file, 1)])
    naming = f'sed -i "s/WHAT/$(grep -m1 BAD {file})/" "$KRAFT_RESULT_PATH"'
    return f"if grep -q BAD {file}; then {found}; {naming}; else {writes(findings=[])}; fi"


REPAIRS = "sed -i '0,/BAD/s//good/' a.txt; echo 'Tried sed.' > kraft-session-summary.md; " + writes(
    commit_message="Replace a bad word"
)


def toy(**keys):
    """An operator's policy that adds a CLI of its own."""
    harness = {
        "program": str(Path(__file__).with_name("toy_cli.py")),
        "provider": "anthropic",
        "env": {"MODEL_URL": "{endpoint}", "MODEL_KEY": "{token}"},
    }
    return {"harnesses": {"toy": harness | keys}}
