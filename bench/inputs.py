"""Inputs for the wide benchmark, at a usual size times `scale`."""

import json
from xml.sax.saxutils import quoteattr

from kraftbot.tasks.reports import Format
from tests.support.chains import finding

FILES = 50
FINDINGS_IN_A_FILE = 4
LOG_LINES = 20_000
COMMENT_LENGTH = 6_500
COMMANDS = 20
ITEMS = 1_000
COMMITS = 1_000
PUSHES = 10

# Each is repeated to a comment's length. All but the first are hard on a parser.
_COMMENTS = {
    "prose": "Please look at `total` again, as it is **wrong** for an empty cart.\n\n",
    "nested quotes": "> " * 18 + "x\n" + "y\n" * 20,
    "list items": "- a\n",
    "nested lists": "- " * 9 + "x\n",
    "link definitions": "[a]: b\n",
    "unclosed backticks": "`a``b```c````d`````e ",
    "unclosed tags": "<code <pre <!- <blockquot ",
    "mail headers": "On Monday somebody schrieb " * 7 + "\n",
}


def sources(scale: int, word: str) -> dict[str, str]:
    """Every tenth line has the word, so that two versions differ in many hunks."""
    text = "".join(f"x{n} = {word if n % 10 == 0 else n}\n" for n in range(1, 200))
    return {f"src/{n // 20}/m{n}.py": f"# {n}\n{text}" for n in range(FILES * scale)}


def commits(scale: int, parent: str) -> bytes:
    """For `git fast-import`: a line of commits that ends at refs/history."""
    head = "commit refs/history\ncommitter Bench <b@example.com> 0 +0000\ndata 0\n"
    changes = [f"M 100644 inline old/{n % 50}\ndata <<.\n{n}\n.\n" for n in range(COMMITS * scale)]
    return f"{head}from {parent}\n{head.join(changes)}".encode()


def comments(scale: int) -> dict[str, str]:
    length = COMMENT_LENGTH * scale
    return {name: (text * length)[:length] for name, text in _COMMENTS.items()}


def result_file(scale: int) -> str:
    findings = [finding(message, path, line) for path, line, message in _faults(scale)]
    return json.dumps({"status": "done", "findings": findings})


def reports(scale: int) -> dict[Format, str]:
    faults = _faults(scale)
    results = [
        {
            "level": "error",
            "message": {"text": text},
            "locations": [
                {"physicalLocation": {"artifactLocation": {"uri": p}, "region": {"startLine": n}}}
            ],
        }
        for p, n, text in faults
    ]
    diagnostics = [
        {"message": text, "location": {"path": p, "range": {"start": {"line": n}}}}
        for p, n, text in faults
    ]
    cases = "".join(
        f'<testcase classname="{p}" name="good{n}"/>' * 20
        + f'<testcase classname="{p}" name="test{n}"><failure>{p}:{n}: {text}</failure></testcase>'
        for p, n, text in faults
    )
    errors = "".join(
        f'<file name="{p}"><error line="{n}" severity="error" message={quoteattr(text)}/></file>'
        for p, n, text in faults
    )
    tool = {"driver": {"name": "lint"}}
    return {
        "sarif": json.dumps({"version": "2.1.0", "runs": [{"tool": tool, "results": results}]}),
        "rdjson": json.dumps({"diagnostics": diagnostics}),
        "junit": f"<testsuite>{cases}</testsuite>",
        "checkstyle": f"<checkstyle>{errors}</checkstyle>",
        "text": "".join(f"{p}:{n}:1: error: {text}\n" for p, n, text in faults),
        "files": "".join(f"{path}\n" for path in sources(scale, "")),
    }


def _faults(scale: int) -> list[tuple[str, int, str]]:
    return [
        (path, 10 * n + 1, f"The name `{'abcdefghij'[n] * 3}` is assigned here and never used")
        for path in sources(scale, "")
        for n in range(1, FINDINGS_IN_A_FILE + 1)
    ]
