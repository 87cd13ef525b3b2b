"""Which folders the programs on the operator's PATH need, short of the rest of their home."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")))

# A folder that holds one of these is one toolchain and nothing else, so all of it is shown:
# conda, pyenv and its kin, Node, Python, Go, a JDK.
_WHOLE = ("conda-meta", "shims", "include/node", "lib/python3*/os.py", "pkg/tool", "lib/jvm.cfg")
# Beside any other `bin`, only these are: its parent may be a project, or ~/.local.
_BESIDE_BIN = ("lib", "lib64", "libexec", "pyvenv.cfg")
_CREDENTIALS = (
    *(".condarc", "condarc", "condarc.d", ".mambarc", "conda-meta/state", "etc/conda/activate.d"),
    *(".npmrc", "etc/npmrc", "node_modules/npm/npmrc", "lib/node_modules/npm/npmrc"),
    *("pip.conf", ".pypirc", "uv.toml", "credentials", "credentials.toml"),
    *(".netrc", ".env", ".git-credentials", ".git/config"),
)
_SETTINGS = ("PYENV_VERSION", "RUSTUP_TOOLCHAIN", "GOROOT", "JAVA_HOME")
_MOST_LINKS = 16


def toolchain_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """PATH, and the settings without which its programs would look for themselves in HOME."""
    home = _home(environ)
    env = {name: environ[name] for name in _SETTINGS if name in environ}
    folders = environ.get("PATH", os.defpath).split(":")
    env["PATH"] = ":".join(dict.fromkeys(f for f in folders if f.startswith("/")))
    for name, usual in (("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")):
        if (folder := Path(environ.get(name, home / usual))).is_dir():
            env[name] = str(folder)
    if str(home / ".local/bin") in folders and any(home.glob(".local/lib/python3*")):
        env["PYTHONUSERBASE"] = str(home / ".local")
    return env


def toolchain_paths(environ: Mapping[str, str]) -> list[Path]:
    """What to show besides SYSTEM. No path is inside another."""
    env, home = toolchain_variables(environ), _home(environ)
    pending = [Path(os.path.normpath(folder)) for folder in env["PATH"].split(":") if folder]
    found = {Path(env[name]) for name in ("RUSTUP_HOME", "GOROOT", "JAVA_HOME") if name in env}
    seen: set[Path] = set()
    while pending:
        folder = pending.pop()
        if folder in seen or not os.access(folder, os.R_OK | os.X_OK) or _too_wide(folder, home):
            continue
        seen.add(folder)
        found.update(_needed_by(folder, home))
        pending.append(folder.resolve())
        for program in _programs_used_by(folder):
            if program.parent.name in ("bin", "shims"):
                pending += [] if _is_system(program) else [program.parent]
            else:
                found.add(_package_of(program))
    return _outermost(
        path for path in found if not (_is_system(path) or _too_wide(path, home)) and _exists(path)
    )


def credential_paths(shown: Iterable[Path]) -> list[Path]:
    """Where package managers keep passwords inside these folders."""
    prefixes = [
        prefix
        for path in shown
        for prefix in (path, *path.glob("versions/*"), *path.glob("envs/*"))
    ]
    return [prefix / name for prefix in prefixes for name in _CREDENTIALS if _exists(prefix / name)]


def _needed_by(folder: Path, home: Path) -> list[Path]:
    prefix = folder.parent
    if _is_system(folder) or folder.name not in ("bin", "sbin", "shims", "condabin"):
        return [_package_of(folder)]
    if _too_wide(prefix, home):
        return [folder]
    if any(any(prefix.glob(marker)) for marker in _WHOLE) and prefix != home / ".local":
        return [prefix]
    return [folder, *(prefix / name for name in _BESIDE_BIN)]


def _programs_used_by(folder: Path) -> Iterator[Path]:
    """Where the folder's links lead, hop by hop, and what its scripts name as interpreter."""
    scripts_matter = not _is_system(folder)
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                # A link to a neighbour leads nowhere new, and /usr/bin has hundreds.
                if "/" in os.readlink(entry):  # noqa: PTH115
                    yield from _hops(Path(entry.path))
            elif scripts_matter and entry.is_file():
                yield from _interpreter(Path(entry.path))


def _hops(link: Path) -> Iterator[Path]:
    # Only programs: a link in ~/bin to a folder or a document is no reason to show it.
    if not (os.access(link, os.X_OK) and link.is_file()):
        return
    for _ in range(_MOST_LINKS):
        if not link.is_symlink():
            return
        link = Path(os.path.normpath(link.parent / link.readlink()))
        if not link.is_relative_to("/etc"):
            yield link


def _interpreter(script: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError), script.open("rb", buffering=0) as file:
        line = file.read(256).partition(b"\n")[0]
        if line.startswith(b"#!/") and b"\0" not in line:
            yield Path(os.path.normpath(os.fsdecode(line[2:].split()[0])))


def _package_of(path: Path) -> Path:
    """A program from npm needs the packages around it."""
    return next((p for p in reversed(path.parents) if p.name == "node_modules"), path)


def _home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME", "/nonexistent"))


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)


def _is_system(path: Path) -> bool:
    return path.parts[:2] in [folder.parts for folder in SYSTEM]


def _too_wide(path: Path, home: Path) -> bool:
    real = path.resolve()
    return (
        home.resolve().is_relative_to(real)
        or real in (Path("/tmp"), Path("/var"), Path("/var/tmp"), Path("/home"), Path("/opt"))
        or real.parts[1] in ("run", "proc", "sys", "dev", "etc", "kraft")
    )


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(paths):
        if not kept or not path.is_relative_to(kept[-1]):
            kept.append(path)
    return kept
