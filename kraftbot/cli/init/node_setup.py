"""Node: installing a package's dependencies with its own package manager."""

import re

from kraftbot.cli.init.node_package import Package

# ~/.local/bin is on every task's PATH, and nothing there disturbs the project's own packages.
INSTALL_ASIDE = "npm install --global --prefix ~/.local"
_PNPM_BY_LOCK_FORMAT = {"5": "7", "6": "8"}


def script(package: Package) -> list[str]:
    project = package.project
    manager, _, version = str(package.manifest.get("packageManager")).partition("@")
    version = version.partition("+")[0]
    if manager == "pnpm" or project.has("pnpm-lock.yaml"):
        return _with_pnpm(version, project.text("pnpm-lock.yaml"))
    if manager == "yarn" or project.has("yarn.lock"):
        return _with_yarn(version, project.text("yarn.lock"))
    return _with_npm(package)


def _with_npm(package: Package) -> list[str]:
    # Left to drift, peer dependencies come to disagree, and only --force installs them then.
    install = "npm install --no-audit --no-package-lock --force"
    if package.project.has("package-lock.json", "npm-shrinkwrap.json"):
        install = "npm ci --no-audit"
    elif package.outgrown_by_typescript:
        install += " --no-save typescript@5"
    if not package.hooks:
        return [install]
    # These mostly compile, and a type error is for the tasks to report and label.
    hooks = [f"npm run {hook} || true" for hook in package.hooks]
    return [f"{install} --ignore-scripts", "npm rebuild", *hooks]


def _with_pnpm(version: str, lock: str) -> list[str]:
    written = re.match(r"lockfileVersion: '?(\d+)", lock)
    version = version or _PNPM_BY_LOCK_FORMAT.get(written[1] if written else "", "10")
    return [f"{INSTALL_ASIDE} pnpm@{version}", f"pnpm install{'' if lock else ' --no-lockfile'}"]


def _with_yarn(version: str, lock: str) -> list[str]:
    version = version or ("4" if "__metadata:" in lock else "1")
    if version.partition(".")[0] == "1":
        return [f"{INSTALL_ASIDE} yarn@{version}", "yarn install --frozen-lockfile"]
    # Yarn has a proxy setting of its own, and without node_modules no tool is on PATH.
    install = "YARN_HTTPS_PROXY=$https_proxy YARN_NODE_LINKER=node-modules yarn install"
    return [
        f"{INSTALL_ASIDE} @yarnpkg/cli-dist@{version}",
        install if lock else f"{install} --no-immutable",
    ]
