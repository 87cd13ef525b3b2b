"""One task from start to end, the same under every local runner."""

import asyncio
import contextlib
import dataclasses
import os
import posixpath
import shutil
from pathlib import Path

from kraftbot.git import nofollow
from kraftbot.git.blocking import in_thread
from kraftbot.sandbox.environment import CA_BUNDLE, ca_bundle, task_environment
from kraftbot.sandbox.protocol import RESULT_LIMIT, Command, Ending, Exit, Output
from kraftbot.sandbox.runner import Folders, Job, Runner, Running
from kraftbot.sandbox.streams import Log, stdin_file
from kraftbot.sandbox.watchdog import Watchdog, over_limit


async def run_task(runner: Runner, folders: Folders, command: Command, output: Output) -> Exit:
    view = runner.view(folders)
    if fault := _fault(command, folders.tree):
        return Exit(Ending.NOT_STARTED, why=fault)
    cwd = posixpath.normpath(posixpath.join(view.paths.tree, command.cwd))
    job = Job(folders, command, cwd, task_environment(runner.env, view, command))
    with contextlib.ExitStack() as descriptors:
        try:
            stdin = await in_thread(_prepare, job, descriptors)
            watchdog = Watchdog(folders, command.limits)
            ending = await _supervise(runner, job, stdin, output, watchdog)
        except BaseException:
            await in_thread(_clear_out, folders)
            raise
    return await in_thread(_collect, ending, watchdog, folders, Path(view.paths.result).name)


def _fault(command: Command, tree: Path) -> str:
    """Why the command cannot start, as far as can be told without trying."""
    if not command.argv or not command.argv[0]:
        return "The command is empty."
    if any("\0" in text for text in (*command.argv, *command.env, *command.env.values())):
        return "The command or its environment holds a NUL character."
    if bad := [name for name in command.env if not name or "=" in name]:
        return f"{bad[0]!r} cannot be the name of an environment variable."
    if missing := [name for name, tool in command.tools.items() if not tool.exists()]:
        return f"The tool {missing[0]!r} does not exist."
    if command.cwd != "." and not _is_folder_of(tree, command.cwd):
        return f"The working directory {command.cwd!r} is not a folder of the repository."
    return ""


def _is_folder_of(tree: Path, cwd: str) -> bool:
    # Links are resolved only to refuse; the task itself changes directory, in its sandbox.
    try:
        folder = tree.joinpath(*nofollow.split(cwd)).resolve()
        return folder.is_relative_to(tree) and folder.is_dir()
    except (nofollow.Unsafe, OSError, RuntimeError):
        return False


def _prepare(job: Job, descriptors: contextlib.ExitStack) -> int:
    run, command = job.folders.run, job.command
    _clear_out(job.folders)
    for name in ("inputs", "result", "tmp"):
        (run / name).mkdir(parents=True, exist_ok=True)
    for name, content in command.files.items():
        file = run.joinpath("inputs", *nofollow.split(name))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    if command.network and (bundle := ca_bundle()):
        shutil.copyfile(bundle, run / "inputs" / CA_BUNDLE)
    stdin = stdin_file(command.stdin, run)
    descriptors.callback(os.close, stdin)
    return stdin


async def _supervise(
    runner: Runner, job: Job, stdin: int, output: Output, watchdog: Watchdog
) -> Exit:
    limits = job.command.limits
    log = Log(output, limits.log_bytes)
    with log.pipe(stdout=False) as stderr, log.pipe(stdout=True) as stdout:
        async with runner.start(job, (stdin, stdout, stderr)) as running:
            ending = await _first_ending(running, watchdog, log, limits.seconds)
    if log.stopped.done():
        log.stopped.result()
        return over_limit("log", limits)
    return ending or Exit(Ending.TIMED_OUT, why=f"The task ran for over {limits.seconds:g} s.")


async def _first_ending(
    running: Running, watchdog: Watchdog, log: Log, seconds: float
) -> Exit | None:
    endings = [
        asyncio.ensure_future(watchdog.watch(running.processes)),
        asyncio.ensure_future(running.wait()),
    ]
    try:
        done, _ = await asyncio.wait(
            [*endings, log.stopped], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        for ending in endings:
            ending.cancel()
        await asyncio.wait(endings)
    return next((ending.result() for ending in endings if ending in done), None)


def _collect(ending: Exit, watchdog: Watchdog, folders: Folders, result_name: str) -> Exit:
    try:
        ending = watchdog.settle() or ending
        result = nofollow.read(folders.run / "result", result_name, RESULT_LIMIT)
        return dataclasses.replace(ending, result=result)
    except nofollow.Unsafe as fault:
        return dataclasses.replace(ending, result_fault=f"The result file {fault}.")
    finally:
        _clear_out(folders)


def _clear_out(folders: Folders) -> None:
    if folders.slot is None:
        nofollow.remove(folders.run)
        return
    # The folders themselves stay, since a sandbox that is kept has them mounted.
    for name in ("inputs", "result", "tmp", "shm"):
        nofollow.empty(folders.run / name)
