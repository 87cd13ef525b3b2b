# A Go module, with no model at all: every failure is labelled, and gofmt mends its own.
id: go
setup: |
  go mod download
  GOBIN=~/.local/bin go install gotest.tools/gotestsum@v1.12.0

nodes:
  - id: verify
    kind: exec
    tasks:
      - id: vet
        kind: subprocess
        script: go vet ./... 2>&1
        report: {format: text}
      - id: gofmt
        kind: subprocess
        command: gofmt -l .
        report: {format: files}
        fix: gofmt -w .
      - id: test
        kind: subprocess
        command: gotestsum --junitfile go-test.xml -- -count=1 ./...
        report: {format: junit, path: go-test.xml}
        paths: ["*.go", go.mod, go.sum, testdata/]
