# A TypeScript package: an agent repairs what the checks find, and a maintainer signs off.
id: node
setup: npm ci

nodes:
  - id: verify
    kind: exec
    tasks:
      - id: eslint
        kind: subprocess
        command: eslint .
        report: {format: text}
        fix: eslint --fix .
      - id: tsc
        kind: subprocess
        command: tsc --noEmit --pretty false
        report: {format: text}
      - id: prettier
        kind: subprocess
        script: prettier --check . 2>&1
        report: {format: files}
        fix: prettier --write .
      - id: vitest
        kind: subprocess
        command: vitest run --reporter=default --reporter=junit --outputFile.junit=junit.xml
        report: {format: junit, path: junit.xml}
        retries: 2
    fix_loop:
      tasks:
        - {id: mend, extends: repair}
      judge: {id: judge, extends: strict_judge}

  # A rejection's reason goes back to `verify` as a steer.
  - {id: signoff, kind: gate, message: Ready to merge?}
