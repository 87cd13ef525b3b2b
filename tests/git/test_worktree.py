import asyncio
import os
import subprocess

import pytest

from kraftbot.git import index, listing, nofollow
from kraftbot.git.worktree import Worktree
from tests.support.sandbox import LINK, PROGRAM, SUBMODULE, Mirror

PLAIN = {"a.txt": "one\n", "src/b.txt": "two\n", ".kraft/chain.yaml": "id: x\n"}
AWKWARD = {
    ".gitattributes": (
        "* text=auto\n*.txt text\n*.bat eol=crlf\n*.bin filter=lfs\n*.c ident\n"
        "*.ps1 working-tree-encoding=UTF-16\n"
    ),
    "crlf.txt": b"one\r\ntwo\r\n",
    "mixed.bat": b"one\r\ntwo\n",
    "no-newline": b"end",
    "id.c": b"$Id$\n",
    "script.ps1": b"hello\n",
    "model.bin": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "run": (PROGRAM, b"#!/bin/sh\n"),
    "link": (LINK, "/etc/passwd"),
    "vendor/lib": (SUBMODULE, "1" * 40),
    **dict.fromkeys(["a b", "new\nline", "-f", ":(top)*", 'q"\\', "é", os.fsdecode(b"\xff")], b"x"),
}


class Rig:
    def __init__(self, folder, files, *init_options):
        self.folder, self.tree = folder, folder / "tree"
        self.mirror = Mirror(folder / "mirror", *init_options)
        self.commit = self.mirror.commit(files)
        self.restart()

    def restart(self):
        self.worktree = Worktree(self.folder / "git", self.tree, self.mirror.path)

    def task(self, script):
        self.worktree.before_task(str(self.mirror.path / "objects"))
        people = ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL")
        env = {"PATH": os.environ["PATH"], **{f"GIT_{name}": "a" for name in people}}
        return subprocess.check_output(["sh", "-ec", script], cwd=self.tree, env=env, text=True)

    async def repair(self, *scripts):
        await self.worktree.begin_change()
        for script in scripts:
            self.task(script)
        return await self.worktree.take_changes(lambda path: path.startswith(".kraft/"))


@pytest.fixture
def checked_out(tmp_path):
    async def check_out(files=PLAIN, *init_options):
        rig = Rig(tmp_path, files, *init_options)
        await rig.worktree.checkout(rig.commit)
        return rig

    return check_out


@pytest.fixture
async def rig(checked_out):
    return await checked_out()


@pytest.fixture
def outside(tmp_path):
    """A folder that no task's link may lead the host into."""
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "b.txt").write_text("secret")
    yield folder
    assert {file.name: file.read_text() for file in folder.iterdir()} == {"b.txt": "secret"}


async def test_a_task_that_changes_no_byte_changes_nothing(checked_out):
    rig = await checked_out(AWKWARD)
    for path, content in AWKWARD.items():
        if isinstance(content, bytes):
            assert (rig.tree / path).read_bytes() == content
    touch = "find . -type f ! -path './.git/*' -exec touch -d 2001-01-01 {} +; git status --short"
    assert rig.task(touch) == ""
    assert await rig.worktree.undo_edits() == []
    taken = await rig.repair("touch crlf.txt mixed.bat script.ps1")
    assert (taken.tree, taken.paths) == (rig.mirror.tree_of(rig.commit), [])


async def test_edits_keep_their_bytes_modes_and_odd_paths(checked_out):
    rig = await checked_out(AWKWARD)
    script = r"""
        printf 'three\r\n' >> crlf.txt; chmod -x run; ln -sf a link; rm ./-f; echo > vendor/lib/x
        printf y > "$(printf 'new\nline')"; printf y > "$(printf '\377')"; printf y > ':(glob)?'
    """
    expected = AWKWARD | {"crlf.txt": b"one\r\ntwo\r\nthree\r\n", "run": b"#!/bin/sh\n"}
    expected |= {"link": (LINK, "a")} | dict.fromkeys(["new\nline", "\udcff", ":(glob)?"], b"y")
    del expected["-f"]
    assert (await rig.repair(script)).tree == rig.mirror.tree_of(rig.mirror.commit(expected))


async def test_files_and_folders_may_swap_places(rig):
    taken = await rig.repair("rm -r a.txt src; mkdir a.txt; echo x > a.txt/in; echo y > src")
    assert taken.paths == ["a.txt", "a.txt/in", "src", "src/b.txt"]
    await rig.worktree.checkout(rig.commit)
    assert rig.task("git status --short; cat a.txt src/b.txt") == "one\ntwo\n"


async def test_an_edit_that_keeps_the_size_and_the_second_is_seen(rig):
    for content in ("two", "six"):
        rig.task(f"echo {content} > a.txt")
        assert await rig.worktree.undo_edits() == ["a.txt"]
        assert (rig.tree / "a.txt").read_text() == "one\n"


async def test_leftovers_ignored_files_and_caches_never_enter_a_commit(checked_out):
    rig = await checked_out({**PLAIN, ".gitignore": "build/\n*.log\n"})
    rig.task("mkdir out build; touch out/report.xml build/old")
    await rig.worktree.undo_edits()
    script = """
        echo again > out/report.xml; echo '*.log' > .gitignore; touch out/new.py debug.log .coverage
        mkdir -p src/__pycache__ node_modules/x env x.egg-info; touch env/pyvenv.cfg env/python
        touch src/__pycache__/b.pyc node_modules/x/index.js x.egg-info/PKG-INFO; git add -Af .
    """
    assert (await rig.repair(script)).paths == [".gitignore", "out/new.py"]
    assert (rig.tree / "out/report.xml").exists()


async def test_a_folder_that_was_listed_long_ago_still_shows_new_files(rig, monkeypatch):
    monkeypatch.setattr(listing, "_SETTLED_NS", 0)
    await asyncio.sleep(0.02)
    assert (await rig.repair("true")).paths == []
    assert (await rig.repair("touch src/new")).paths == ["src/new"]


@pytest.mark.parametrize(
    ("script", "dropped"),
    [
        pytest.param("echo x | tee .kraft/chain.yaml .kraft/new", 2, id="edited"),
        pytest.param("rm -r .kraft; ln -s src .kraft", 1, id="replaced-by-a-link"),
    ],
)
async def test_refused_paths_are_put_back(rig, script, dropped):
    taken = await rig.repair(f"echo mended > a.txt; {script}")
    assert (taken.paths, len(taken.dropped)) == (["a.txt"], dropped)
    assert rig.task("cat .kraft/*") == "id: x\n"


async def test_messages_come_from_this_changes_commits_alone(rig):
    rig.task("git commit -q --allow-empty -m 'From a measuring task'")
    await rig.worktree.undo_edits()
    commit = "echo x >> a.txt; git commit -qam"
    taken = await rig.repair(
        f"{commit} One; {commit} Two -m Why", f"git switch -qc b; {commit} Six"
    )
    assert taken.message == "One\n\nTwo\n\nWhy\n\nSix"
    assert (await rig.repair("echo x > a.txt")).message == ""


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf .git",
        "rm -rf .git; ln -s {outside} .git",
        "rm .git/HEAD; mkfifo .git/HEAD",
        "echo 'ref: ../../outside/b.txt' > .git/HEAD",
        "echo junk > .git/index; touch .git/index.lock; chmod 0 .git/objects .git",
    ],
)
async def test_a_broken_repository_costs_nothing(rig, outside, damage):
    taken = await rig.repair(f"echo x > a.txt; {damage.format(outside=outside)}")
    assert (taken.paths, taken.message) == (["a.txt"], "")
    await rig.worktree.checkout(rig.commit)
    assert rig.task("git status --short; git rev-parse HEAD") == f"{rig.commit}\n"


async def test_nothing_that_a_task_configures_runs_on_the_host(checked_out, outside):
    rig = await checked_out({**PLAIN, "sub": (SUBMODULE, "1" * 40)})
    script = f"""
        rm a.txt; echo '* filter=f' > .gitattributes
        for repository in . sub nested a.txt; do
          git init -q $repository; echo x > $repository/file
          git -C $repository config core.fsmonitor 'touch {outside}/monitor'
          git -C $repository config filter.f.clean 'touch {outside}/filter'
          mkfifo $repository/.git/commondir
        done
    """
    assert (await rig.repair(script)).paths == [".gitattributes", "a.txt", "file"]
    await rig.worktree.checkout(rig.mirror.commit(PLAIN))
    assert rig.task("cat a.txt; ls") == "one\na.txt\nnested\nsrc\n"


async def test_a_relative_path_entry_never_finds_a_tasks_git(rig, outside, monkeypatch):
    rig.task(f"printf '#!/bin/sh\\ntouch {outside}/ran' > git; chmod +x git; echo x > a.txt")
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    rig.restart()
    assert await rig.worktree.undo_edits() == ["a.txt"]


async def test_links_are_stored_or_removed_but_never_followed(rig, outside):
    script = f"rm -r src a.txt; ln -s {outside} src; ln -s {outside}/b.txt a.txt"
    rig.task(script)
    assert await rig.worktree.undo_edits() == ["a.txt", "src/b.txt"]
    taken = await rig.repair(script)
    assert rig.mirror.show(taken.tree, "src") == bytes(outside)
    await rig.worktree.undo_edits()
    rig.task(script)
    await rig.worktree.checkout(rig.mirror.commit({"src/c.txt": "three\n"}))
    assert rig.task("ls -F . src").split() == [".:", "src/", "src:", "c.txt"]


async def test_a_pipe_that_git_would_read_does_not_hang_it(rig, monkeypatch):
    monkeypatch.setattr(index, "_PATIENCE_SECONDS", 0.1)
    taken = await rig.repair("mkfifo .gitignore src/.gitattributes; touch new; echo x > src/b.txt")
    assert taken.paths == ["new", "src/b.txt"]


async def test_locked_files_are_no_obstacle(rig):
    rig.task("echo x > src/b.txt; chmod 0 src; chmod 500 .")
    assert await rig.worktree.undo_edits() == ["src/b.txt"]
    assert (await rig.repair("echo x > new; chmod 0 new")).paths == ["new"]


async def test_a_later_checkout_touches_only_what_differs(rig):
    rig.task("touch leftover")
    before = (rig.tree / "a.txt").stat()
    await rig.worktree.checkout(rig.mirror.commit({"a.txt": "one\n", "c.txt": "three\n"}))
    assert (rig.tree / "a.txt").stat().st_ctime_ns == before.st_ctime_ns
    assert rig.task("ls -A").split() == [".git", "a.txt", "c.txt", "leftover"]


async def test_a_change_that_was_never_taken_is_removed_after_a_restart(rig):
    rig.task("touch leftover")
    await rig.worktree.begin_change()
    rig.task("mkdir new; echo half | tee a.txt new/file; echo new > .gitignore")
    (rig.folder / "git/index.lock").touch()
    rig.restart()
    await rig.worktree.checkout(rig.commit)
    assert rig.task("git status --short --ignored") == "?? leftover\n"


async def test_a_crash_before_any_git_command_is_recovered_from(rig, monkeypatch):
    real, remaining = index.git, 0

    async def crashing(*args, **options):
        nonlocal remaining
        if (remaining := remaining - 1) == 0:
            raise SystemError
        return await real(*args, **options)

    monkeypatch.setattr(index, "git", crashing)
    other = rig.mirror.commit({"a.txt": "other\n", "c/d": "x"})
    for crash_at in range(1, 30):
        remaining = crash_at
        try:
            await rig.worktree.checkout(other)
            await rig.repair("echo x | tee a.txt new; rm c/d")
        except SystemError:
            rig.restart()
        else:
            break
        await rig.worktree.checkout(rig.commit)
        assert rig.task("git status --short; cat a.txt") == "one\n"
    assert 8 < crash_at < 29


async def test_a_sha256_repository_works(checked_out):
    rig = await checked_out(PLAIN, "--object-format=sha256")
    taken = await rig.repair("echo x > a.txt; git commit -qam Mend")
    assert (rig.mirror.show(taken.tree, "a.txt"), taken.message) == (b"x\n", "Mend")


def test_a_folder_too_deep_for_python_is_still_removed(tmp_path):
    subprocess.run(["mkdir", "-p", "d/" * 1500], cwd=tmp_path, check=True)
    nofollow.remove(tmp_path / "d")
    assert list(tmp_path.iterdir()) == []
