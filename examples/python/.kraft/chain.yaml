# A Python package: checks first, then an agent's review, with repairs for both.
id: python
setup: |
  python3 -m venv --clear .venv
  .venv/bin/pip install -e '.[dev]'

nodes:
  - id: verify
    kind: exec
    steps:
      - id: check
        tasks:
          - id: ruff
            kind: subprocess
            command: ruff check --no-fix --output-format sarif
            report: {format: sarif}
            fix: ruff check --fix
          - id: format
            kind: subprocess
            script: ruff format --check 2>&1
            report: {format: files}
            fix: ruff format
          - id: mypy
            kind: subprocess
            command: mypy --no-pretty src
            report: {format: text}
          - id: pytest
            kind: subprocess
            command: python -m pytest -q --maxfail=0 --continue-on-collection-errors --junitxml=pytest.xml
            report: {format: junit, path: pytest.xml}
      # A failed test keeps this step from running, so no model reads code that does not work.
      - id: review
        tasks:
          - {id: read, extends: code_review}
    fix_loop:
      max_attempts: 3
      tasks:
        - {id: mend, extends: repair}
      judge: {id: judge, extends: strict_judge}
