"""Go: the toolchain's own checks, and golangci-lint where it is configured."""

from kraftbot.cli.init.parts import Check, Part
from kraftbot.cli.init.project import Project

MARKERS = ("go.mod",)

_INSTALL = "GOBIN=~/.local/bin go install"


def survey(project: Project) -> Part:
    setup = ["go mod download"]
    checks = [Check("vet", "go vet ./... 2>&1", "text")]
    if settings := project.find("/.golangci.*"):
        is_second = any(mark in project.text(settings[0]) for mark in ('"2"', "'2'"))
        module = f"github.com/golangci/golangci-lint{'/v2' if is_second else ''}"
        setup.append(f"{_INSTALL} {module}/cmd/golangci-lint@latest")
        # By default it shows only some findings, and not the same ones on the base.
        run = "golangci-lint run --max-issues-per-linter 0 --max-same-issues 0"
        checks.append(Check("golangci", run, "text", fix="golangci-lint run --fix"))
    checks.append(Check("gofmt", "gofmt -l .", "files", fix="gofmt -w ."))
    if project.find("*_test.go"):
        # go test writes no JUnit by itself, and without -count a retry could be a cached result.
        setup.append(f"{_INSTALL} gotest.tools/gotestsum@v1.12.0")
        run = "gotestsum --junitfile go-test.xml -- -count=1 ./..."
        checks.append(Check("go-test", run, "junit", "go-test.xml"))
    return Part("Go", setup, checks)
