"""The demo's project, and a pull request that brings it a lint error and a failing test."""

CHAIN = """\
id: pull-request
nodes:
  - id: lint
    kind: exec
    tasks:
      - id: ruff
        kind: subprocess
        command: ruff check --select F --output-format sarif .
        report: {format: sarif}
    fix_loop:
      tasks:
        - {id: mend, kind: subprocess, command: ruff check --select F --fix .}

  - id: test
    kind: exec
    tasks:
      - id: pytest
        kind: subprocess
        command: pytest -q --junitxml=report.xml
        report: {format: junit, path: report.xml}
    # Two scripts play the parts that agents would, so that the demo needs no model key.
    fix_loop:
      tasks:
        - {id: mend, kind: subprocess, command: python3 tools/mend.py}
      judge: {id: judge, kind: subprocess, command: python3 tools/judge.py}

  - {id: signoff, kind: gate, message: Ready to merge?}
  - id: merge
    kind: exec
    tasks:
      - {id: merge, kind: forge, target: mr.merge}
"""

MEND = '''\
"""Carries out steers that read: replace `this` with `that`."""
import json, os, pathlib, re

context = json.load(open(os.environ["KRAFT_CONTEXT_PATH"]))
for steer in context["steers"]:
    for old, new in re.findall(r"replace `(.+?)` with `(.+?)`", steer["text"]):
        for path in map(pathlib.Path, context["changed_files"]):
            path.write_text(path.read_text().replace(old, new))
'''

JUDGE = '''\
"""Stops a loop whose last repair changed nothing."""
import json, os

ruling = {"status": "done", "verdict": "continue"}
if "changed nothing" in open(os.environ["KRAFT_INSTRUCTION_PATH"]).read():
    ruling["verdict"] = "stop_needs_human"
    ruling["concerns"] = (
        "The repair changed nothing and the test still fails. The code and its test disagree, "
        "and a maintainer has to say which of them is right."
    )
json.dump(ruling, open(os.environ["KRAFT_RESULT_PATH"], "w"))
'''

PRICES = '''\
def total(prices):
    """In cents."""
    return sum(prices)
'''

TESTS = """\
import prices


def test_total():
    assert prices.total([250, 100]) == 350
"""

PROJECT = {
    ".kraft/chain.yaml": CHAIN,
    "tools/mend.py": MEND,
    "tools/judge.py": JUDGE,
    "prices.py": PRICES,
    "test_prices.py": TESTS,
}

CHANGE = {
    "prices.py": f'''\
import math
{PRICES}

def shipping(cents):
    """Free from 50.00 up."""
    return 0 if cents > 5000 else 495
''',
    "test_prices.py": f"""\
{TESTS}

def test_shipping_is_free_from_fifty():
    assert prices.shipping(5000) == 0
""",
}

STEER = "The test is right: replace `cents > 5000` with `cents >= 5000`."
