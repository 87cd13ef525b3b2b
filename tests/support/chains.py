"""Builders for the chains that tests run."""

import json
import shlex

import yaml


def sh(id, script, **keys):
    return {"id": id, "kind": "subprocess", "script": script, **keys}


def forge(id, target, **keys):
    return {"id": id, "kind": "forge", "target": f"mr.{target}", **keys}


def node(id, *tasks, repair=None, judge=None, attempts=None, **keys):
    """`repair` is a script, or a list of tasks."""
    built = {"id": id, "kind": "exec", **({"tasks": list(tasks)} if tasks else {}), **keys}
    if repair:
        repairs = [sh("mend", repair)] if isinstance(repair, str) else repair
        loop = {"tasks": repairs, "judge": judge and sh("judge", judge), "max_attempts": attempts}
        built["fix_loop"] = {key: value for key, value in loop.items() if value}
    return built


def gate(id="signoff", **keys):
    return {"id": id, "kind": "gate", "message": "Ready?", **keys}


def kraft(*nodes, rules=None, **keys):
    """The files of a .kraft/. `rules` is its policy.yaml."""
    files = {".kraft/chain.yaml": yaml.safe_dump({"nodes": list(nodes), **keys})}
    return files | ({".kraft/policy.yaml": yaml.safe_dump(rules)} if rules else {})


def writes(status="done", **result):
    """A script that writes this result file."""
    text = json.dumps({"status": status, **result})
    return f'printf %s {shlex.quote(text)} > "$KRAFT_RESULT_PATH"'


def finding(message="Broken", file=None, line=None, severity="important", **keys):
    entry = {"severity": severity, "message": message, "source_plugin": "review", **keys}
    return entry | ({"file": file} if file else {}) | ({"line": line} if line else {})


# Reports each line of each .txt file that holds BAD, with the line itself as the message.
LINT = sh(
    "lint",
    r"""
git grep -znI BAD -- '*.txt' | tr -d '\r' | sed 's/["\\]/\\&/g' | tr '\0' '\t' | awk -F '\t' '
  BEGIN { printf "{\"status\": \"done\", \"findings\": [" }
  { printf "%s{\"severity\": \"important\", \"source_plugin\": \"lint\", ", comma; comma = ","
    printf "\"file\": \"%s\", \"line\": %d, \"message\": \"%s\"}", $1, $2, $3 }
  END { print "]}" }' > "$KRAFT_RESULT_PATH"
""",
)
MEND = "git grep -zlI BAD -- '*.txt' | xargs -0r sed -i s/BAD/good/"
