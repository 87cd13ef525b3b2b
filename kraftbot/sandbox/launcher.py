"""The first process of a sandbox. It runs inside, and starts one task at a time.

The server sends it an order and the task's standard streams over a Unix socket. It opens the task's
loopback ports and sends them back, starts the task, ends whatever that left running, and says how
it went. It runs on a copy of the server's interpreter with almost no library (see `kit`), hence
the low-level imports.
"""

import _socket
import _thread
import errno
import marshal
import os
import sys
import time

try:
    import _ctypes
except ImportError:  # Python was built without libffi. Each sandbox then serves one task.
    _ctypes = None  # type: ignore[assignment]

CONTROL = "/kraft/control"
IMAGE_PATH = "$IMAGE_PATH"
"""Stands for the image's PATH where only its container knows it. See `_over_the_image`."""
CANARY = "--canary"
"""Followed by the arguments of `_is_cut_off`."""
NOT_CUT_OFF = 78
"""Our exit code when the canary can still be reached."""
# The canary is on this machine, where an answer takes well under a millisecond.
_CANARY_SECONDS = 0.1
_SIGINT, _SIGKILL, _SIGPIPE, _SIGXFSZ = 2, 9, 13, 25
_PR_SET_DUMPABLE = 4
# The file, in each version of cgroups, and the line that counts a limit's victims.
_COUNTERS = (
    ("memory", "memory.events", "oom_kill"),
    ("memory", "memory/memory.oom_control", "oom_kill"),
    ("processes", "pids.events", "max"),
    ("processes", "pids/pids.events", "max"),
)
# Any traffic counts, since a closed connection keeps its port busy for a minute.
_TELLING_FILES = ("net/dev", "sysvipc/shm", "sysvipc/sem", "sysvipc/msg", "1/limits")
_TELLING_FOLDERS = ("/dev", "/dev/shm", "/dev/mqueue", "/run", "/var/tmp")


def main() -> None:
    is_untouchable = _become_untouchable()
    if CANARY in sys.argv and not _is_cut_off(*sys.argv[sys.argv.index(CANARY) + 1 :]):
        os._exit(NOT_CUT_OFF)
    server = _socket.socket(_socket.AF_UNIX)
    server.connect(f"{CONTROL}/socket")
    _send(server, [os.open("/proc", os.O_RDONLY)])
    untouched = _traces() if is_untouchable else None
    try:
        while fds := _receive(server):
            _thread.start_new_thread(_serve, (server, fds, untouched))
    finally:
        # The server has hung up or died, and the whole namespace ends with us.
        os._exit(137)


def _become_untouchable() -> bool:
    """Tasks run as our user, and one that could trace us could live on in us."""
    # With no handler, no signal from inside the namespace reaches its first process.
    sys.modules["_signal"].signal(_SIGINT, sys.modules["_signal"].SIG_DFL)
    if _ctypes is None or os.getpid() != 1:
        return False
    prctl = _ctypes.dlsym(_ctypes.dlopen(None), "prctl")  # type: ignore[arg-type]
    return not _ctypes.call_function(prctl, (_PR_SET_DUMPABLE, 0))


def _serve(server: _socket.socket, fds: list[int], untouched: object) -> None:
    try:
        ending = _run(server, fds)
        is_clean = untouched is not None and _end_the_rest() and _traces() == untouched
        server.sendall(f"{'clean' if is_clean else 'used'} {ending}\n".encode())
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


def _run(server: _socket.socket, fds: list[int]) -> str:
    *stdio, order = fds
    argv, cwd, env, ports = marshal.loads(os.pread(order, os.fstat(order).st_size, 0))
    if IMAGE_PATH in sys.argv:
        env = _over_the_image(env)
    if ports:
        _send(server, list(map(_listen, ports)))
    try:
        task = _spawn(argv, cwd, env, stdio)
    except OSError as error:
        return f"not_started {error.strerror}"
    finally:
        for fd in fds:
            os.close(fd)
    while (ended := os.wait())[0] != task:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    limit = _limit_hit() if code else None
    return f"over_limit {limit}" if limit else f"exited {code}"


def _over_the_image(env: dict[str, str]) -> dict[str, str]:
    """Kubernetes tells nobody an image's variables, but we have been started with them."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")}
    return {**own, **env, "PATH": env["PATH"].replace(IMAGE_PATH, own.get("PATH", os.defpath))}


def _is_cut_off(patience: str, port: str, *addresses: str) -> bool:
    """Some network plugins apply a policy only after the pod has started."""
    deadline = time.monotonic() + float(patience)
    while any(_answers(address, int(port)) for address in addresses):
        if time.monotonic() > deadline:
            return False
        time.sleep(_CANARY_SECONDS)
    return True


def _answers(address: str, port: int) -> bool:
    probe = _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET)
    probe.settimeout(_CANARY_SECONDS)
    try:
        probe.connect_ex((address, port))
        # The kernel's word and not the timer's, which runs on while a busy node keeps us waiting.
        probe.getpeername()
    except OSError:
        return False
    finally:
        probe.close()
    return True


def _listen(port: int) -> int:
    listener = _socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(128)
    return listener.detach()


def _send(server: _socket.socket, fds: list[int]) -> None:
    packed = b"".join(fd.to_bytes(4, sys.byteorder) for fd in fds)
    server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    for fd in fds:
        os.close(fd)


def _receive(server: _socket.socket) -> list[int]:
    _, rights, _, _ = server.recvmsg(1, _socket.CMSG_SPACE(16), _socket.MSG_CMSG_CLOEXEC)
    return [fd for *_, packed in rights for fd in memoryview(packed).cast("i")]


def _spawn(argv: list[str], cwd: str, env: dict[str, str], stdio: list[int]) -> int:
    os.chdir(cwd)
    os.environ["PATH"] = env["PATH"]
    try:
        return os.posix_spawnp(
            argv[0],
            argv,
            {**env, "PWD": cwd},
            file_actions=[(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(stdio)],
            setsigdef=(_SIGPIPE, _SIGXFSZ),
        )
    except OSError as error:
        if error.errno != errno.ENOEXEC or argv[0] == "/bin/sh":
            raise
    # A script with no `#!` line is the shell's, as for `execvp`.
    return _spawn(["/bin/sh", "-c", 'exec "$0" "$@"', *argv], cwd, env, stdio)


def _end_the_rest() -> bool:
    # Only a namespace's first process may signal "everyone" and mean just its own.
    assert os.getpid() == 1
    try:
        os.kill(-1, _SIGKILL)
        while True:
            os.wait()
    except (ProcessLookupError, ChildProcessError):
        return True


def _traces() -> object:
    """What a task can change in its sandbox, apart from the folders that the server empties."""
    files = [_read(f"/proc/{name}") for name in _TELLING_FILES]
    folders = [os.stat(name).st_ctime_ns for name in _TELLING_FOLDERS if os.path.isdir(name)]  # noqa: PTH112, PTH116
    devices = [os.lstat(f"/dev/{name}").st_mode for name in os.listdir("/dev")]  # noqa: PTH208
    scheduling = os.getpriority(os.PRIO_PROCESS, 1), os.sched_getaffinity(1)
    return files, folders, devices, scheduling, _limit_hit()


def _limit_hit() -> str | None:
    for limit, file, counter in _COUNTERS:
        words = _read(f"/sys/fs/cgroup/{file}").decode().split()
        if dict(zip(words[::2], words[1::2], strict=False)).get(counter, "0") != "0":
            return limit
    return None


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except OSError:
        return b""


if __name__ == "__main__":
    main()
