"""On any diff: findings land where the forge takes them, and suggestions apply byte for byte."""

import asyncio
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from kraftbot.conversation import offers, placement, summary
from kraftbot.demo.github import StandIn
from kraftbot.demo.github.records import Note
from kraftbot.engine.findings import new_finding
from kraftbot.engine.records import Commit, Offer, Tracked
from kraftbot.git import diffs
from kraftbot.git.mirror import Mirror
from tests.support.engine import Driver, looped

PATHS = ["a.txt", 'with space "and" quotes.txt', "語/é.txt"]
WORDS = ["new", "", "```", "@@ -1 +1 @@", "index 1..2", "\tx  ", "a\fb"]
edits = st.lists(
    st.tuples(st.integers(0, 30), st.integers(0, 3), st.lists(st.sampled_from(WORDS), max_size=3)),
    max_size=4,
)
styles = st.sampled_from([("\n", "\n")] * 4 + [("\r\n", "\r\n"), ("\n", "")])


def edited(lines, changes):
    lines = list(lines)
    for at, removed, added in changes:
        lines[at : at + removed] = added
    return lines


@st.composite
def histories(draw):
    """The files of a base, of a head on it, and of a repair on that."""
    base, head, repair = {}, {}, {}
    for path in PATHS:
        separator, end = draw(styles)
        first = [f"{path} {n}" for n in range(draw(st.integers(1, 30)))]
        second = edited(first, draw(edits))
        third = edited(second, draw(edits))
        texts = [(separator.join(lines) + end).encode() for lines in (first, second, third)]
        name = draw(st.sampled_from([path, path, f"moved/{path}"]))
        base[path], head[path], head[name], repair[name] = texts[0], None, texts[1], texts[2]
    return base, head, repair


async def staged(github, history):
    base, head, repair = history
    repo = await github.create_repo(files=base)
    pull = await repo.open_pull(head)
    tip = await repo.commit(repair, branch="repair", onto=pull.head)
    return pull, tip, Mirror(repo.git.path)


@given(histories(), st.booleans())
@settings(max_examples=20)
def test_every_finding_is_anchored_where_the_forge_takes_it_or_is_in_the_summary(history, unpushed):
    async def check():
        async with StandIn() as github:
            pull, tip, mirror = await staged(github, history)
            measured, item = tip if unpushed else pull.head, Driver(looped()).item
            for path in [*history[2], "missing.txt"]:
                for line in range(1, 36):
                    finding = new_finding("minor", f"line {line}", "review", path, line)
                    commits = {"measured": measured, "head": pull.head, "merge_base": pull.base_sha}
                    item.findings[finding.tag] = Tracked(
                        occurrences=(finding,), node="check", **commits
                    )

            anchors = await placement.anchors(mirror, item.findings.values())
            await pull.review(body="x", notes=[Note(a.path, a.line, "x") for a in anchors.values()])
            text = summary.render(item, anchors.keys(), 65_000)
            assert all(tag in anchors or tag in text for tag in item.findings)

            on_head = {path: data.split(b"\n") for path, data in history[1].items() if data}
            seen = {p: d.split(b"\n") for p, d in history[2].items()} if unpushed else on_head
            for tag, anchor in anchors.items():
                finding = item.findings[tag].finding
                assert on_head[anchor.path][anchor.line - 1] == seen[finding.file][finding.line - 1]

    asyncio.run(check())


@given(histories())
@settings(max_examples=20)
def test_the_suggestions_and_the_patch_together_give_the_repaired_tree(tmp_path_factory, history):
    async def check():
        async with StandIn() as github:
            pull, tip, mirror = await staged(github, history)
            commits, head = (Commit(sha=tip, subject="Fix", paths=()),), pull.head
            offer = Offer(
                head=head,
                merge_base=pull.base_sha,
                commits=commits,
                standing="held",
                pushable=False,
            )
            parts = await offers.split(mirror, offer)
            if parts.suggestions:
                notes = [
                    Note(
                        s.path,
                        s.line,
                        s.body,
                        start_line=s.start_line if s.start_line < s.line else None,
                    )
                    for s in parts.suggestions
                ]
                await pull.review(body="x", notes=notes)
                await pull.apply_suggestions()

            folder = tmp_path_factory.mktemp("tree")
            (folder / "moved/語").mkdir(parents=True)
            (folder / "語").mkdir()
            for path in history[2]:
                (folder / path).write_bytes(await pull.read(path))
            if parts.rest:
                patch = await diffs.patch(mirror, head, tip, parts.rest)
                assert "\r" not in patch
                subprocess.run(
                    ["git", "apply"],
                    input=patch.encode(),
                    cwd=folder,
                    check=True,
                    capture_output=True,
                )
            assert {path: (folder / path).read_bytes() for path in history[2]} == history[2]

    asyncio.run(check())
