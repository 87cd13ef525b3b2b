"""Rust: Cargo's own checks."""

from kraftbot.cli.init.parts import Check, Part
from kraftbot.cli.init.project import Project, dig

MARKERS = ("Cargo.toml",)

# The test harness writes JUnit only as an unstable option, which this variable unlocks.
_TEST = (
    "RUSTC_BOOTSTRAP=1 cargo test --workspace --no-fail-fast -- -Z unstable-options --format junit"
)


def survey(project: Project) -> Part:
    checks = []
    if _uses_clippy(project):
        fix = "cargo clippy --workspace --all-targets --fix --allow-dirty"
        checks.append(Check("clippy", _short("clippy"), "text", fix=fix))
    else:
        checks.append(Check("cargo-check", _short("check"), "text"))
    if project.has("rustfmt.toml", ".rustfmt.toml") or project.runs("rustfmt|fmt"):
        run = "cargo fmt --all --check -- --files-with-diff"
        checks.append(Check("rustfmt", run, "files", fix="cargo fmt --all"))
    checks.append(Check("cargo-test", _TEST, "junit"))
    return Part("Rust", ["cargo fetch"], checks)


def _uses_clippy(project: Project) -> bool:
    manifest = project.toml("Cargo.toml")
    lints = dig(manifest, "lints") | dig(manifest, "workspace", "lints")
    return "clippy" in lints or project.has("*clippy.toml") or project.runs("clippy")


def _short(subcommand: str) -> str:
    return f"cargo {subcommand} --workspace --all-targets --message-format short 2>&1"
