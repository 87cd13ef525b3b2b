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
from tempfile import TemporaryFile

from kraftbot.errors import Unavailable
from kraftbot.git.blocking import in_thread, uninterrupted
from kraftbot.git.children import finished, readable
from kraftbot.sandbox import processes
from kraftbot.sandbox.cells import Cells, PostMortem
from kraftbot.sandbox.control import Control
from kraftbot.sandbox.mounts import INSIDE, Mount, task_mounts
from kraftbot.sandbox.protocol import Exit, Limits, SandboxMissing
from kraftbot.sandbox.rootfs import TASK_ID, RootFilesystem, own_devices
from kraftbot.sandbox.runner import Folders, Job, Running, Stdio, View, exited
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

    def __init__(self, program: str, root: Path, hidden: Sequence[Path], cells: Cells) -> None:
        self.env = toolchain_variables(os.environ)
        self._program, self._cells = program, cells
        self._rootfs = RootFilesystem(root / "rootfs", [root, *hidden], os.environ)

    def view(self, folders: Folders) -> View:
        return INSIDE

    def start(self, job: Job, stdio: Stdio) -> contextlib.AbstractAsyncContextManager[Running]:
        return self._cells.start(job, stdio, self._build)

    @contextlib.asynccontextmanager
    async def _build(self, job: Job, control: Control) -> AsyncIterator[PostMortem]:
        with contextlib.ExitStack() as descriptors, TemporaryFile(dir=job.folders.run) as said:
            jail = _Jail(descriptors, said.fileno())
            options = await in_thread(self._options, job, control.mounts)
            try:
                await jail.start([self._program, *options], control.argv, job)
                await control.connect(died=jail.last_words())
                yield jail.post_mortem
            finally:
                await uninterrupted(jail.end())
                await uninterrupted(control.emptied())

    def _options(self, job: Job, extra: list[Mount]) -> list[str]:
        # On disk, where it is counted; so are /tmp and everything else that can be written.
        shm = job.folders.run / "shm"
        shm.mkdir(exist_ok=True)
        args = [*_ISOLATION, "--as-pid-1", *own_devices(job.folders.workspace / "dev")]
        for mount in (*task_mounts(job), *extra, Mount(shm, "/dev/shm", writable=True)):
            args += ["--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target]
        args += self._rootfs.arguments(also_hidden=job.folders.mirror)
        return [*args, "--remount-ro", "/dev", "--remount-ro", "/"]


class _Jail:
    """One bubblewrap process, and the namespace's first process, whose end is everyone's."""

    def __init__(self, descriptors: contextlib.ExitStack, complaints: int) -> None:
        self._descriptors, self._complaints = descriptors, complaints
        self._process: subprocess.Popen[bytes] | None = None
        self._first = 0

    async def start(self, bwrap: Sequence[str], argv: Sequence[str], job: Job) -> None:
        gate, opener = map(self._own, os.pipe())
        status, reporter = os.pipe()
        self._own(status)
        try:
            self._process = subprocess.Popen(
                [*bwrap, "--block-fd", str(gate), "--json-status-fd", str(reporter), "--", *argv],
                env={processes.MARK: processes.mark(job.folders)},
                stdin=subprocess.DEVNULL,
                stdout=self._complaints,
                stderr=self._complaints,
                pass_fds=(gate, reporter),
                start_new_session=True,
            )
        finally:
            os.close(reporter)
        if line := await _first_line(status):
            self._first = json.loads(line)["child-pid"]
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                _restrain(self._first, job.command.limits)
        os.write(opener, b"go")

    async def last_words(self) -> str:
        assert self._process
        await finished(self._process)
        return os.pread(self._complaints, 2_000, 0).decode(errors="replace").strip()

    async def post_mortem(self) -> Exit:
        assert self._process
        if (code := await finished(self._process)) < 0:
            raise Unavailable("bubblewrap was killed from outside.")
        return exited(code or 1)

    async def end(self) -> None:
        if self._process is None or self._process.poll() is not None:
            return
        # bubblewrap ends with its child, so while it lives that number is still the child's.
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._first or -self._process.pid, signal.SIGKILL)
        await finished(self._process)

    def _own(self, fd: int) -> int:
        self._descriptors.callback(os.close, fd)
        return fd


async def _first_line(pipe: int) -> bytes:
    said = b""
    while b"\n" not in said:
        await readable(pipe)
        if not (more := os.read(pipe, 4096)):
            return b""
        said += more
    return said.partition(b"\n")[0]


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
