id: review
description: What a repository gets until it has a chain of its own.
nodes:
  - id: review
    kind: exec
    tasks:
      - {id: read, extends: code_review}
    fix_loop:
      tasks:
        - {id: mend, extends: repair}
      judge: {id: judge, extends: strict_judge}
