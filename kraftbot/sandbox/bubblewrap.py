"""Tasks in namespaces of their own, with no daemon and no privileges."""

import contextlib
import json
import os
import resource
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from kraftbot.errors import Unavailable
from kraftbot.git.blocking import in_thread, uninterrupted
from kraftbot.git.children import finished, readable
from kraftbot.sandbox import processes
from kraftbot.sandbox.control import Launcher
from kraftbot.sandbox.mounts import INSIDE, Mount, task_mounts
from kraftbot.sandbox.protocol import Exit, Limits, SandboxMissing
from kraftbot.sandbox.rootfs import TASK_ID, RootFilesystem, own_devices
from kraftbot.sandbox.runner import Folders, Job, Running, Stdio, View, exited, not_started
from kraftbot.sandbox.toolchains import toolchain_variables

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"),
    *("--cap-drop", "ALL", "--uid", str(TASK_ID), "--gid", str(TASK_ID), "--hostname", "kraftbot"),
    # Read-only, or a root server's task could write the kernel's settings. It also keeps a task
    # from setting up a user namespace, in which it would have capabilities again.
    *("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"),
)
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_INSTALL = "bubblewrap is not installed. Install it: `apt install bubblewrap`."
_APPARMOR = (
    "AppArmor keeps programs without a profile from using user namespaces, as on Ubuntu 24.04. "
    "Put `profile bwrap {program} flags=(unconfined) {{ userns, }}` in /etc/apparmor.d/bwrap, "
    "after the line `abi <abi/4.0>,`, and run `systemctl reload apparmor`."
)
_NAMESPACES = (
    "It needs user namespaces: check the sysctls user.max_user_namespaces and "
    "kernel.unprivileged_userns_clone. Inside a container, use the docker sandbox."
)


def find_bubblewrap() -> str:
    """The program, once it has been seen to work here. Blocks."""
    program = shutil.which("bwrap")
    if program is None:
        raise SandboxMissing(_INSTALL)
    trial = [program, "--ro-bind", "/", "/", *_ISOLATION, "true"]
    done = subprocess.run(trial, capture_output=True, text=True, check=False)
    if done.returncode:
        restricted = _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1"
        mend = _APPARMOR.format(program=program) if restricted else _NAMESPACES
        raise SandboxMissing(f"bubblewrap does not work here ({done.stderr.strip()}). {mend}")
    return program


class Bubblewrap:
    """Making one blocks."""

    def __init__(self, program: str, root: Path, hidden: Sequence[Path], launcher: Launcher):
        self.env = toolchain_variables(os.environ)
        self._program, self._launcher = program, launcher
        self._rootfs = RootFilesystem(root / "rootfs", [root, *hidden], os.environ)

    def view(self, folders: Folders) -> View:
        return INSIDE

    def start(self, job: Job, stdio: Stdio) -> contextlib.AbstractAsyncContextManager[Running]:
        # The launcher takes longer to start than all the rest, and only a socket needs it.
        if job.command.network or job.command.endpoint:
            return self._start_by_launcher(job, stdio)
        return self._start_directly(job, stdio)

    @contextlib.asynccontextmanager
    async def _start_directly(self, job: Job, stdio: Stdio) -> AsyncIterator[Running]:
        options = ["--chdir", job.cwd, "--unsetenv", processes.MARK]
        options += [arg for pair in job.env.items() for arg in ("--setenv", *pair)]
        async with self._jail(job, stdio, [], options, job.command.argv) as jail:

            async def wait() -> Exit:
                code = await jail.exit_code()
                return await self._explain(job) if code is None else exited(code)

            yield Running(wait, jail.processes)

    @contextlib.asynccontextmanager
    async def _start_by_launcher(self, job: Job, stdio: Stdio) -> AsyncIterator[Running]:
        async with (
            self._launcher.control(job) as control,
            self._jail(job, stdio, control.mounts, ["--as-pid-1"], control.argv) as jail,
        ):
            await control.hand_over(stdio, died=jail.exit_code())

            async def wait() -> Exit:
                return await control.report() or exited(await jail.exit_code() or 1)

            yield Running(wait, control.processes)

    async def _explain(self, job: Job) -> Exit:
        """bubblewrap does not say whether it or the command was at fault; a trial run does."""
        with Path(os.devnull).open("r+b") as null:
            stdio = (null.fileno(),) * 3
            async with self._jail(job, stdio, [], [], ["/bin/sh", "-c", ":"]) as trial:
                if await trial.exit_code() != 0:
                    raise Unavailable("bubblewrap could not set up; the task's log says why.")
        return not_started(job.command.argv[0], "it is not on the PATH, or is not executable")

    @contextlib.asynccontextmanager
    async def _jail(
        self, job: Job, stdio: Stdio, mounts: list[Mount], options: list[str], argv: Sequence[str]
    ) -> AsyncIterator["_Jail"]:
        with contextlib.ExitStack() as descriptors:
            jail = _Jail(descriptors)
            await in_thread(lambda: jail.configure([*self._arguments(job, mounts), *options]))
            try:
                await jail.start(self._program, argv, job, stdio)
                yield jail
            finally:
                await uninterrupted(jail.end())

    def _arguments(self, job: Job, extra: list[Mount]) -> list[str]:
        # On disk, where it is counted; so are /tmp and everything else that can be written.
        shm = job.folders.run / "shm"
        shm.mkdir(exist_ok=True)
        args = [*_ISOLATION, *own_devices(job.folders.workspace / "dev")]
        for mount in (*task_mounts(job), *extra, Mount(shm, "/dev/shm", writable=True)):
            args += ["--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target]
        args += self._rootfs.arguments(also_hidden=job.folders.mirror)
        return [*args, "--remount-ro", "/dev", "--remount-ro", "/"]


class _Jail:
    """One bubblewrap process, and the namespace's first process, whose end is everyone's."""

    def __init__(self, descriptors: contextlib.ExitStack) -> None:
        self._descriptors = descriptors
        self._options = self._own(os.memfd_create("options"))
        self._process: subprocess.Popen[bytes] | None = None
        self._first_pid = 0
        self._first: int | None = None
        self._status, self._said = -1, b""

    def configure(self, options: Sequence[str]) -> None:
        # Not on the command line, where every user of the machine could read the environment.
        os.pwrite(self._options, os.fsencode("".join(f"{option}\0" for option in options)), 0)

    async def start(self, program: str, argv: Sequence[str], job: Job, stdio: Stdio) -> None:
        gate, opener = map(self._own, os.pipe())
        status, reporter = os.pipe()
        self._status = self._own(status)
        fds = {"--args": self._options, "--block-fd": gate, "--json-status-fd": reporter}
        try:
            self._process = subprocess.Popen(
                [program, *(str(arg) for pair in fds.items() for arg in pair), "--", *argv],
                env={processes.MARK: processes.mark(job.folders)},
                stdin=stdio[0],
                stdout=stdio[1],
                stderr=stdio[2],
                pass_fds=list(fds.values()),
                start_new_session=True,
            )
        finally:
            os.close(reporter)
        while b"\n" not in self._said and await self._hear():
            pass
        if b"\n" in self._said:
            self._first_pid = json.loads(self._said.partition(b"\n")[0])["child-pid"]
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                self._first = self._own(os.pidfd_open(self._first_pid))
                _restrain(self._first_pid, job.command.limits)
        os.write(opener, b"go")

    async def exit_code(self) -> int | None:
        """None if the command never started."""
        assert self._process
        if await finished(self._process) < 0:
            raise Unavailable("bubblewrap was killed from outside.")
        os.set_blocking(self._status, False)
        with contextlib.suppress(BlockingIOError):
            self._said += os.read(self._status, 4096)
        return self._process.returncode if b'"exit-code"' in self._said else None

    def processes(self) -> list[str]:
        proc = f"/proc/{self._first_pid}/root/proc"
        try:
            # Until bubblewrap has changed its root, this is still the host's /proc.
            own = not Path(proc).samefile("/proc")
        except OSError:
            return []
        return processes.listed(proc) if own else []

    async def end(self) -> None:
        if self._process is None:
            return
        if self._first is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        else:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._first, signal.SIGKILL)
            await readable(self._first)
        await finished(self._process)

    async def _hear(self) -> bool:
        await readable(self._status)
        more = os.read(self._status, 4096)
        self._said += more
        return bool(more)

    def _own(self, fd: int) -> int:
        self._descriptors.callback(os.close, fd)
        return fd


def _restrain(pid: int, limits: Limits) -> None:
    """What holds a task between the watchdog's looks. Loose, so that the watchdog sees it first."""
    backstops = {
        resource.RLIMIT_NPROC: 2 * limits.processes,
        resource.RLIMIT_FSIZE: 2 * limits.disk_bytes,
        resource.RLIMIT_CORE: 0,
    }
    for kind, most in backstops.items():
        # Refused if the server's own limit is lower, and then that one holds.
        with contextlib.suppress(PermissionError):
            resource.prlimit(pid, kind, (most, most))
    with contextlib.suppress(PermissionError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
