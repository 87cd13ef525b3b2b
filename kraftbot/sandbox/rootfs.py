"""The part of the host that a task sees under bubblewrap, as bubblewrap's arguments."""

import contextlib
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from kraftbot.git import nofollow
from kraftbot.sandbox.mounts import INSIDE
from kraftbot.sandbox.toolchains import SYSTEM, credential_paths, toolchain_paths

TASK_ID = 1000

# Every mount adds to each task's start, so what rarely changes is copied into one folder.
_ETC_COPIED = (
    *("os-release", "debian_version", "localtime", "timezone", "protocols", "services"),
    *("mime.types", "ssl/openssl.cnf", "ssl/cert.pem", "pki/tls/openssl.cnf"),
    *("java-*/**/*", "fonts/**/*", "crypto-policies/back-ends/*"),
)
_ETC_MOUNTED = ("alternatives", "ld.so.cache", "ssl/certs", "pki/tls/certs", "pki/ca-trust")
_ETC_WRITTEN = {
    "passwd": f"kraftbot:x:{TASK_ID}:{TASK_ID}::{INSIDE.paths.home}:/bin/sh\n",
    "group": f"kraftbot:x:{TASK_ID}:\n",
    "hosts": "127.0.0.1 localhost kraftbot\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")


class RootFilesystem:
    """Making one blocks."""

    def __init__(self, folder: Path, hidden: Sequence[Path], environ: Mapping[str, str]) -> None:
        nofollow.remove(folder)
        self._empty = folder / "empty"
        self._etc = _etc(folder / "etc")
        self._empty.touch()
        self._hidden = [path.resolve() for path in hidden]
        toolchains = [path for path in toolchain_paths(environ) if not self._is_hidden(path)]
        system = [path for path in SYSTEM if path.is_dir() and not path.is_symlink()]
        etc = [path for name in _ETC_MOUNTED if (path := Path("/etc", name)).exists()]
        self._shown = {path: path.resolve() for path in (*system, *etc, *toolchains)}
        self._credentials = credential_paths([Path("/usr"), Path("/usr/local"), *toolchains])
        self._links = [(str(path.readlink()), str(path)) for path in SYSTEM if path.is_symlink()]

    def arguments(self, also_hidden: Path) -> list[str]:
        args = ["--ro-bind", str(self._etc), "/etc"]
        for path in self._shown:
            args += ["--ro-bind-try", str(path), str(path)]
        for link in self._links:
            args += ["--symlink", *link]
        # Looked for each time, since the set-up page writes its secrets while the server runs.
        for path in self._to_cover([*self._hidden, also_hidden, *self._credentials]):
            if path.is_dir():
                args += ["--tmpfs", str(path), "--remount-ro", str(path)]
            elif path.exists():
                args += ["--ro-bind", str(self._empty), str(path)]
        return args

    def _is_hidden(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(hidden) for hidden in self._hidden)

    def _to_cover(self, secrets: Sequence[Path]) -> list[Path]:
        """Each place inside at which one of `secrets` would show."""
        reals = {os.path.realpath(secret) + "/" for secret in secrets}
        outermost = [r for r in reals if not any(r != o and r.startswith(o) for o in reals)]
        return [
            Path(shown, real.removeprefix(f"{source}/"))
            for shown, source in self._shown.items()
            for real in outermost
            if real.startswith(f"{source}/")
        ]


def own_devices(folder: Path) -> list[str]:
    """Devices for a root server's task, which owns the host's and could `chmod` them."""
    if os.geteuid() or os.statvfs(folder.parent).f_flag & os.ST_NODEV:
        return []
    try:
        folder.mkdir(exist_ok=True)
        for name in _DEVICES:
            with contextlib.suppress(FileExistsError):
                os.mknod(folder / name, stat.S_IFCHR, Path("/dev", name).stat().st_rdev)
            (folder / name).chmod(0o666)
    except (PermissionError, FileNotFoundError):
        return []
    return [arg for name in _DEVICES for arg in ("--dev-bind", f"{folder}/{name}", f"/dev/{name}")]


def _etc(folder: Path) -> Path:
    folder.mkdir(parents=True)
    for name, text in _ETC_WRITTEN.items():
        (folder / name).write_text(text)
    for source in (path for pattern in _ETC_COPIED for path in Path("/etc").glob(pattern)):
        with contextlib.suppress(OSError):
            if source.is_file() and source.stat().st_mode & stat.S_IROTH:
                shutil.copyfile(source, _place(folder, source))
    for source in (Path("/etc", name) for name in _ETC_MOUNTED):
        if source.is_dir():
            _place(folder, source).mkdir()
        elif source.exists():
            _place(folder, source).touch()
    return folder


def _place(folder: Path, source: Path) -> Path:
    target = folder / source.relative_to("/etc")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target
