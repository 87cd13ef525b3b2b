"""kraftbot run, view, item and check, on a checkout."""

import json
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

from kraftbot.cli.schemas import MODELS, schema_of
from tests.chain.test_loading import EXAMPLE
from tests.support.chains import LINT, MEND, finding, forge, gate, node, sh, writes

CHECK = node("check", LINT, repair=MEND)
ID = "local/shop#1"


def test_repairs_land_on_a_branch_and_the_checkout_is_left_alone(project):
    project.commit({"a.txt": "BAD\n"}).with_chain(CHECK, rules={"push": "ask"})
    before = project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")
    result = project.cli("run")

    assert "fix cycle 1 of 3" in result.stderr
    assert "The repairs are on the branch kraftbot/change" in result.stdout
    assert project.git("show", "kraftbot/change:a.txt") == "good"
    assert project.git("rev-parse", "kraftbot/change^") == before[1]
    assert (project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")) == before

    assert (
        project.commit({"b.txt": "BAD\n"}).json("run", "--sandbox", "host")["branch"]
        == "kraftbot/change-2"
    )


def test_uncommitted_edits_are_measured_and_untracked_files_are_named(project):
    project.commit({"a.txt": "fine\n"}).write({"a.txt": "BAD edit\n", "new.txt": "BAD new\n"})
    result = project.with_chain(node("check", LINT)).cli("run", "--json", code=1)

    assert [each["message"] for each in json.loads(result.stdout)["findings"]] == ["BAD edit"]
    assert "git add` them: new.txt" in result.stderr
    assert (project.root / "a.txt").read_text() == "BAD edit\n"


def test_the_json_and_the_result_file(project, tmp_path):
    result = writes(
        "failed", findings=[finding("Missing Timeout", "a.py")], suggested_action={"action": "skip"}
    )
    ran = project.with_chain(node("check", sh("unit", f"echo hello; {result}"))).json("run", code=1)

    assert (ran["id"], ran["status"], ran["suggested_action"]["action"]) == (
        ID,
        "needs_human",
        "skip",
    )
    assert [each["tag"] for each in ran["findings"]] == ["004466938e52b4be"]
    (started,) = [event for event in ran["events"] if event["type"] == "task_started"]
    kept = tmp_path / "home/run/results" / f"{started['session_id']}.json"
    assert json.loads(kept.read_text())["status"] == "failed"

    shown = project.json("view", "show", ID)
    assert all(shown[key] == ran[key] for key in ("id", "status", "reason", "findings", "events"))
    assert project.json("view", "events", ID) == ran["events"]
    assert [each["id"] for each in project.json("view", "list", "--status", "needs_human")] == [ID]
    assert [each["log"] for each in project.json("view", "logs", ID)] == ["hello\n"]
    assert "check.main.unit ended failed" in project.cli("view", "events", ID).stdout


@pytest.mark.parametrize(
    ("action", "lines"),
    [
        (
            {"action": "retry", "reason": "it was down"},
            f"retry: it was down\nrun: kraftbot item retry {ID}\n",
        ),
        ({"action": "abandon"}, f"\nabandon\nrun: kraftbot item abandon --yes {ID}\n"),
    ],
)
def test_a_suggested_action_has_its_two_lines(project, action, lines):
    project.with_chain(node("check", sh("unit", writes("failed", suggested_action=action)))).cli(
        "run", code=1
    )
    assert project.cli("view", "show", ID).stdout.endswith(lines)


def test_a_run_goes_on_after_a_verb(project):
    project.with_chain(
        gate(), node("later", sh("unit", "true")), node("merge", forge("merge", "merge"))
    )
    assert f"kraftbot item approve {ID}" in project.cli("run", code=1).stdout
    assert "cannot be skipped" in project.cli("item", "skip", ID, code=1).stderr
    assert "--yes" in project.cli("item", "abandon", ID, code=2).stderr
    assert project.json("item", "approve", ID)["status"] == "active"
    ran = project.json("run")
    assert ran["id"] == ID
    assert [e["by"] for e in ran["events"] if e["type"] == "gate_approved"] == ["the operator"]


def test_a_stuck_nodes_commits_are_kept_as_a_patch(project):
    project.commit({"a.txt": "BAD\n"}).with_chain(node("check", LINT, repair="echo more >> a.txt"))
    assert project.json("run", code=1)["branch"] is None
    subprocess.run(
        ["git", "apply"], input=project.cli("view", "patch", ID).stdout_bytes, check=True
    )
    assert (project.root / "a.txt").read_text() == "BAD\nmore\n"


def test_a_task_cannot_drive_the_terminal(project):
    project.with_chain(node("check", sh("unit", writes(findings=[finding("a\x1b]0;title\x07b")]))))
    assert "\x1b" not in project.cli("run", code=1).output


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["run", "--chain", "bad.yaml"], "bad.yaml:1: Unknown key 'node'. Did you mean 'nodes'?"),
        (["run", "--chain", "missing.yaml"], "missing.yaml:1: It cannot be read"),
        (["run", "--chain", "good.yaml", "--base", "nowhere"], "--base nowhere names no commit"),
        (["run", "--chain", "good.yaml"], "config_error: n.main.t could not start"),
        (["run"], "kraftbot init"),
        (["check"], "kraftbot init"),
        (["view", "show", "acme/shop#9"], "There is no item acme/shop#9"),
    ],
)
def test_bad_configuration_exits_with_2(project, args, said):
    good = "nodes: [{id: n, kind: exec, tasks: [{id: t, kind: subprocess, command: no-such-tool}]}]"
    assert (
        said in project.write({"bad.yaml": "node: []", "good.yaml": good}).cli(*args, code=2).output
    )


def test_check(project):
    project.write({".kraft/chain.yml": EXAMPLE})
    assert "verify.fix_loop.judge (agent)" in project.cli("check", ".kraft").stdout
    project.write({".kraft/policy.yaml": "\npush: sometimes"})
    (error,) = project.json("check", code=2)["errors"]
    assert (error["file"], error["line"]) == (".kraft/policy.yaml", 2)


@pytest.mark.parametrize("name", MODELS)
def test_the_published_schemas_are_the_models(name):
    published = Path(__file__).parents[2] / f"schemas/{name}.schema.json"
    assert json.loads(published.read_text()) == schema_of(name), (
        f"kraftbot schema {name} > {published}"
    )


def test_the_schemas_take_what_people_write_and_refuse_a_typo():
    chain = yaml.load(EXAMPLE, yaml.CSafeLoader)
    jsonschema.validate(chain, schema_of("chain"))
    jsonschema.validate({"tasks": {"partial": {"env": {"A": 1}}}}, schema_of("library"))
    jsonschema.validate({"default": {"wall_clock_s": "30m"}}, schema_of("policy"))
    jsonschema.validate({"status": "done", "findings": [finding()]}, schema_of("result"))
    chain["nodes"][1]["mesage"] = "x"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(chain, schema_of("chain"))


def test_paths_as_tasks_give_them(project):
    named = [finding(name, name) for name in ("/kraft/tree/a.txt", "../../etc/passwd")]
    review = sh("review", f"grep -q good a.txt || {writes(findings=named)}")
    summary = writes(session_summary_ref="/kraft/tree/notes.md")
    repair = f"""{MEND}; touch notes.md "$(printf 'b\\377')"; {summary}"""
    ran = (
        project.commit({"a.txt": "BAD\n"})
        .with_chain(node("check", review, repair=repair))
        .json("run")
    )

    first = next(event for event in ran["events"] if event["type"] == "findings_measured")
    assert [each["file"] for each in first["findings"]] == ["a.txt", None]
    changed = project.git("diff", "--name-only", "HEAD", ran["branch"])
    assert changed.split() == ["a.txt", '"b\\377"']


def test_a_script_too_long_to_start_is_a_configuration_error(project):
    ran = project.with_chain(node("check", sh("unit", "#" * 140_000))).json("run", code=2)
    assert "over 120 KB" in ran["reason"]
