"""The first process of a container, or of a task that needs a socket. It runs inside.

It opens the task's loopback ports and passes them to the server over a Unix socket, takes the
task's standard streams in return, starts the task, and says how it ended. It runs on a copy of
the server's interpreter with almost no library (see `kit`), hence the low-level imports.
"""

import _socket
import _thread
import marshal
import os
import sys

CONTROL = "/kraft/control"
IMAGE_PATH = "$IMAGE_PATH"
"""Stands for the image's PATH where only its container knows it. See `_over_the_image`."""
_SIGINT, _SIGPIPE, _SIGXFSZ = 2, 13, 25
# The file, in each version of cgroups, and the line that counts a limit's victims.
_COUNTERS = (
    ("memory", "memory.events", "oom_kill"),
    ("memory", "memory/memory.oom_control", "oom_kill"),
    ("processes", "pids.events", "max"),
    ("processes", "pids/pids.events", "max"),
)


def main() -> None:
    # With no handler, no signal from inside the namespace reaches its first process.
    sys.modules["_signal"].signal(_SIGINT, sys.modules["_signal"].SIG_DFL)
    argv, cwd, env, ports = marshal.loads(_read(f"{CONTROL}/order"))
    if IMAGE_PATH in sys.argv:
        env = _over_the_image(env)
    server = _socket.socket(_socket.AF_UNIX)
    server.connect(f"{CONTROL}/socket")
    stdio = _exchange(server, [os.open("/proc", os.O_RDONLY), *map(_listen, ports)])
    _thread.start_new_thread(_end_with, (server,))
    try:
        task = _spawn(argv, cwd, env, stdio)
    except OSError as error:
        server.sendall(f"not_started {error.strerror}\n".encode())
        return
    while (ended := os.wait())[0] != task:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    limit = _limit_hit() if code else None
    server.sendall((f"over_limit {limit}\n" if limit else f"exited {code}\n").encode())


def _over_the_image(env: dict[str, str]) -> dict[str, str]:
    """Kubernetes tells nobody an image's variables, but we have been started with them."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")}
    return {**own, **env, "PATH": env["PATH"].replace(IMAGE_PATH, own.get("PATH", os.defpath))}


def _listen(port: int) -> int:
    listener = _socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(128)
    return listener.detach()


def _exchange(server: _socket.socket, fds: list[int]) -> list[int]:
    packed = b"".join(fd.to_bytes(4, sys.byteorder) for fd in fds)
    server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    for fd in fds:
        os.close(fd)
    _, rights, _, _ = server.recvmsg(1, _socket.CMSG_SPACE(12), _socket.MSG_CMSG_CLOEXEC)
    return list(memoryview(rights[0][2]).cast("i"))


def _end_with(server: _socket.socket) -> None:
    """If the server dies, so do we, and the whole namespace with us."""
    try:
        server.recv(1)
    finally:
        os._exit(137)


def _spawn(argv: list[str], cwd: str, env: dict[str, str], stdio: list[int]) -> int:
    os.chdir(cwd)
    os.environ["PATH"] = env["PATH"]
    return os.posix_spawnp(
        argv[0],
        argv,
        {**env, "PWD": cwd},
        file_actions=[(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(stdio)],
        setsigdef=(_SIGPIPE, _SIGXFSZ),
    )


def _limit_hit() -> str | None:
    for limit, file, counter in _COUNTERS:
        try:
            words = _read(f"/sys/fs/cgroup/{file}").decode().split()
        except OSError:
            continue
        if dict(zip(words[::2], words[1::2], strict=False)).get(counter, "0") != "0":
            return limit
    return None


def _read(path: str) -> bytes:
    with open(path, "rb") as file:  # noqa: PTH123
        return file.read()


if __name__ == "__main__":
    main()
    os._exit(0)
