"""A copy of just enough of this Python to run the launcher, in an image that may hold nothing."""

import functools
import os
import py_compile
import re
import shutil
import subprocess
import sys
from pathlib import Path

from kraftbot.git import nofollow
from kraftbot.sandbox.protocol import SandboxMissing
from kraftbot.sandbox.runner import digest

KIT = "/kraft/launcher"

_LAUNCHER = Path(__file__).with_name("launcher.py")
_FLAGS = ("-I", "-S", "-B", "-X", "utf8")
_LIST_MODULES = """
import sys, encodings.ascii, encodings.utf_8
exec(open(sys.argv[1]).read(), {"__name__": "launcher"})
for name, module in list(sys.modules.items()):
    if getattr(module.__spec__, "has_location", False):
        print(name, module.__file__)
"""


def build_kit(parent: Path) -> Path:
    """Blocks, the first time for each interpreter and launcher."""
    python = Path(sys.executable).resolve()
    kit = parent / digest((python, python.stat().st_mtime_ns, _LAUNCHER.read_text()))
    if not kit.exists():
        nofollow.remove(parent)
        try:
            files = _contents(python)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", "").strip().rpartition("\n")[2] or error
            raise SandboxMissing(f"The sandbox's launcher could not be built: {cause}") from error
        for name, source in files.items():
            (parent / "new" / name).parent.mkdir(parents=True, exist_ok=True)
            _put(source, parent / "new" / name)
        (parent / "new/bin/python._pth").write_text("../modules\n")
        (parent / "new").rename(kit)
    return kit


def launcher_argv(kit: Path) -> list[str]:
    """Through the kit's own loader, so that the image's C library plays no part."""
    loader = [f"{KIT}/lib/{path.name}" for path in kit.glob("lib/ld*.so*")]
    if loader:
        own_paths_only = [] if "musl" in loader[0] else ["--inhibit-rpath", ""]
        loader = [loader[0], *own_paths_only, "--library-path", f"{KIT}/lib"]
    return [*loader, f"{KIT}/bin/python", *_FLAGS, f"{KIT}/launcher.pyc"]


def _put(source: Path, target: Path) -> None:
    if source.suffix == ".py":
        # Every sandbox would otherwise compile it again.
        py_compile.compile(str(source), str(target.with_suffix(".pyc")), doraise=True)
    else:
        shutil.copy(source, target)


@functools.cache
def _contents(python: Path) -> dict[str, Path]:
    files = {"bin/python": python, "launcher.py": _LAUNCHER}
    for line in _output(python, *_FLAGS, "-c", _LIST_MODULES, _LAUNCHER).splitlines():
        name, file = line.split(" ", 1)
        package = name if file.endswith("__init__.py") else name.rpartition(".")[0]
        files[os.path.normpath(f"modules/{package}/{Path(file).name}")] = Path(file)
    for binary in [python, *(file for file in files.values() if file.suffix == ".so")]:
        libraries = re.findall(r"(/.*) \(0x", _output("ldd", binary, check=False))
        for library in (Path(found.rpartition(" => ")[2]) for found in libraries):
            files[f"lib/{library.name}"] = library
    return files


def _output(*argv: str | Path, check: bool = True) -> str:
    return subprocess.run(argv, check=check, capture_output=True, text=True).stdout
