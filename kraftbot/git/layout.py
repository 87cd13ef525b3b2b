"""Writing an empty repository without running git, for the host and for tasks alike."""

from pathlib import Path

from kraftbot.git.listing import CACHE_FILES, CACHE_FOLDERS

# These outrank every .gitattributes, so a file on disk holds exactly the bytes of its blob.
_ATTRIBUTES = "* -text -eol -crlf -filter -ident !working-tree-encoding\n"
_EXCLUDE = "".join(f"{pattern}\n" for pattern in (*sorted(CACHE_FOLDERS), *CACHE_FILES))
_SHA1 = "[core]\nrepositoryformatversion = 0\n"
_SHA256 = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"


def lay_out(git_dir: Path, commit: str, config: str = "") -> None:
    for folder in ("info", "refs", "objects/info"):
        (git_dir / folder).mkdir(parents=True, exist_ok=True)
    (git_dir / "info/attributes").write_text(_ATTRIBUTES)
    (git_dir / "info/exclude").write_text(_EXCLUDE)
    (git_dir / "config").write_text((_SHA256 if len(commit) == 64 else _SHA1) + config)
    (git_dir / "HEAD").write_text(f"{commit}\n")
