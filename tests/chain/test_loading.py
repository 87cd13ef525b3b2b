import textwrap

import pytest

from kraftbot.chain.errors import ConfigError
from kraftbot.chain.stages import every_task
from tests.support.engine import rules_of

EXAMPLE = """\
id: pull-request
image: python:3.12            # optional
setup: python -m venv .venv && .venv/bin/pip install -e '.[dev]'
nodes:
  - id: verify
    kind: exec
    steps:
      - id: check
        tasks:
          - {id: lint, kind: subprocess, command: ruff check ., report: {format: sarif}}
          - {id: unit, kind: subprocess, command: pytest -q}
      - id: review
        tasks: [{id: read, extends: code_review}]
    fix_loop:
      max_attempts: 3
      tasks: [{id: mend, extends: repair}]
      judge: {id: judge, extends: strict_judge}
  - {id: signoff, kind: gate, message: Prêt à fusionner?, reject_to: verify}
"""
TASK = "{id: t, kind: subprocess, command: x}"
NODE = f"nodes:\n- id: n\n  kind: exec\n  tasks: [{TASK}]\n"


def load(chain=NODE, library=None, policy=None, operator="", **others):
    files = {"chain.yaml": chain, "library.yaml": library, "policy.yaml": policy, **others}
    return rules_of(
        {f".kraft/{name}": text for name, text in files.items() if text is not None}, operator
    )


def task(keys, library=None):
    return (
        load(f"nodes: [{{id: n, kind: exec, tasks: [{{{keys}}}]}}]", library)
        .chain.nodes[0]
        .tasks[0]
    )


def problem(*args, **files):
    with pytest.raises(ConfigError) as raised:
        load(*args, **files)
    return str(raised.value)


def test_every_task_has_its_path():
    assert [placed.path for placed in every_task(load(EXAMPLE).chain.nodes[0])] == [
        "verify.check.lint",
        "verify.check.unit",
        "verify.review.read",
        "verify.fix_loop.main.mend",
        "verify.fix_loop.judge",
    ]


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(EXAMPLE.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(EXAMPLE.encode("utf-8-sig"), id="bom"),
        pytest.param(EXAMPLE.encode("utf-16"), id="utf-16"),
        pytest.param(f"---\n{EXAMPLE}...".encode(), id="markers"),
        pytest.param(EXAMPLE.replace("\n", "  \n\n").encode(), id="loose"),
        pytest.param(textwrap.indent(EXAMPLE, "  ").encode(), id="indented"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert load(saved) == load(EXAMPLE) == load(None, **{"chain.yml": saved})


def test_scalars_mean_what_they_say():
    chain = load(
        "image: 3.10\nenv: {A: on, B: 010}\n"
        + NODE.replace("id: n", "id: no").replace("id: t", "id: on")
    ).chain
    assert (chain.image, chain.env, chain.nodes[0].id, chain.nodes[0].tasks[0].id) == (
        "3.10",
        {"A": "on", "B": "010"},
        "no",
        "on",
    )


def test_anchors_and_merge_keys():
    chain = """
x-base: &base {kind: subprocess, command: a, network: yes}
nodes: [{id: n, kind: exec, tasks: [{<<: *base, id: t, command: b}]}]
"""
    (loaded,) = load(chain).chain.nodes[0].tasks
    assert (loaded.command, loaded.network) == (("b",), True)


@pytest.mark.parametrize(
    ("written", "minutes"),
    [("30", 30), ("30m", 30), ("1h30m", 90), ("90 seconds", 1.5), ("1.5H", 90)],
)
def test_durations(written, minutes):
    assert (
        load(f"policy: {{timeout_minutes: {written}}}\n{NODE}").chain.policy.timeout_minutes
        == minutes
    )


@pytest.mark.parametrize(
    ("written", "argv"),
    [
        ("""grep -E 'a|b' "c > d" """, ("grep", "-E", "a|b", "c > d")),
        ("pip install a>=1", ("pip", "install", "a>=1")),
        (r"find . -exec x {} \;", ("find", ".", "-exec", "x", "{}", ";")),
        ("[a, '&&', 1]", ("a", "&&", "1")),
    ],
)
def test_commands(written, argv):
    assert load(with_task(f"command: {written}")).chain.nodes[0].tasks[0].command == argv


def with_task(keys):
    return f"nodes:\n- id: n\n  kind: exec\n  tasks:\n  - id: t\n    kind: subprocess\n    {keys}\n"


LOOP = f"{NODE}  fix_loop:\n"
RECOVERING = f"{{id: r, kind: subprocess, command: x, on_failure: {{tasks: [{TASK}]}}}}"


@pytest.mark.parametrize(
    ("chain", "line", "mend"),
    [
        (with_task("comand: x"), 7, "Unknown key 'comand'. Did you mean 'command'?"),
        (with_task("command: a && b"), 7, "'&&' cannot work. Use 'script'"),
        (with_task("command: a | b"), 7, "Use 'script'"),
        (with_task("command: a 2>log"), 7, "Use 'script'"),
        (with_task("command: A=1 b"), 7, "Use 'script'"),
        (with_task("command: a 'b"), 7, "never closed"),
        (
            with_task("command: a\n    script: b"),
            8,
            "sets both 'command' and 'script'. Delete one.",
        ),
        (with_task("command: a\n    command: b"), 8, "already set on line 7"),
        (with_task("cwd: ."), 5, "needs either 'command' or 'script'"),
        (with_task("command: a\n    cwd: ../b"), 8, "leads out of the repository"),
        (with_task("command: a\n    network: maybe"), 8, "must be true or false, not 'maybe'"),
        (with_task("command: a\n    env: {KRAFT_RESULT_PATH: x}"), 8, "cannot be set"),
        (with_task("command: a\n    report: {format: sarrif}"), 8, "Did you mean 'sarif'?"),
        (with_task("command: a\n    policy: {time_cap_minutes: soon}"), 8, "not a duration"),
        (with_task("command: a\n    policy: {budget_usd: 11}"), 8, "at most 10 for budget_usd"),
        (with_task("command: a\n\tnetwork: true"), 8, "tab here. Use spaces."),
        (with_task("command: echo a: b"), 7, "put the value in quotes"),
        (with_task("extends: [a, b]"), 7, "the name of one entry"),
        (with_task("extends: repair"), 6, "'repair' is of kind agent"),
        (with_task("command: a\n    paths: [*.py]"), 8, "put it in quotes"),
        (with_task("command: a\n    paths: '*.{js,ts}'"), 8, "one pattern for each"),
        (NODE.replace("kind: exec", "knd: exec"), 3, "Did you mean 'kind'?"),
        (with_task("extends: repiar"), 7, "Did you mean 'repair'?"),
        (NODE.replace("kind: exec", "kind: exe"), 3, "Did you mean 'exec'?"),
        (NODE.replace("  kind: exec\n", ""), 2, "'kind' is missing"),
        (NODE.replace("id: n", "id: a.b"), 2, "cannot be an id"),
        (NODE.replace(TASK, f"{TASK}, {TASK}"), 4, "Two tasks have the id 't'"),
        (
            NODE.replace(TASK, f"{TASK}, {{id: c, kind: subprocess, command: x, commits: true}}"),
            4,
            "step of its own",
        ),
        (NODE.replace(TASK, "{id: a, kind: agent}"), 4, "needs a 'prompt' or a 'skill'"),
        (NODE.replace(TASK, "{id: a, kind: agent, skill: none}"), 4, "no .kraft/skills/none.md"),
        (f"{NODE}  steps: [{{id: s, tasks: [{TASK}]}}]", 5, "sets both 'tasks' and 'steps'"),
        (f"{LOOP}    max_attempts: 2", 5, "fix_loop needs either 'tasks' or 'steps'"),
        (f"{LOOP}    tasks: [{TASK}]\n    steps: [{{id: s, tasks: [{TASK}]}}]", 7, "sets both"),
        (f"{LOOP}    tasks: [{TASK}]\n    max_attempts: 0", 7, "must be above 0"),
        (f"{LOOP}    tasks: [{TASK}]\n    max_attempts: 11", 7, "at most 10"),
        (f"{LOOP}    tasks: [{TASK}]\n  read_only: true", 7, "cannot be read_only"),
        (f"{LOOP}    tasks: [{RECOVERING}]", 6, "cannot take an on_failure"),
        (f"{LOOP}    tasks: [{TASK}]\n    judge: {RECOVERING}", 7, "cannot take an on_failure"),
        (
            f"{LOOP}    steps: [{{id: s, tasks: [{TASK}], on_failure: {{tasks: [{TASK}]}}}}]",
            6,
            "cannot take an on_failure",
        ),
        (
            LOOP.replace(TASK, "{id: c, kind: forge, target: mr.ci}") + f"    tasks: [{TASK}]",
            5,
            "mr.sync",
        ),
        (f"{NODE}- {{id: g, kind: gate, reject_to: m}}", 5, "earlier exec node"),
        (f"{NODE}- {{id: g, kind: gate, timeout: 30}}", 5, "Write it like"),
        (f"{NODE}- {{id: n, kind: gate}}", 5, "Two nodes have the id 'n'"),
        ("nodes: []", 1, "no nodes"),
        ("", 1, "'nodes' is missing"),
        ("- a", 1, "'key: value' lines"),
        (f"{NODE}description: caf\xe9".encode("latin-1"), 5, "Save the file as UTF-8"),
        ("a: " + "[" * 100_000, 1, "nest"),
        ("- " * 100_000, 1, "nests over 40 levels"),
        ("a: &a [*a]", 1, "expands to over"),
        ("#" * 300_000, 1, "over 256 KB"),
    ],
    ids=lambda value: (
        value if isinstance(value, str) and len(value) < 45 and "\n" not in value else ""
    ),
)
def test_an_error_names_file_line_and_mend(chain, line, mend):
    said = problem(chain)
    assert said.startswith(f".kraft/chain.yaml:{line}: ")
    assert mend in said


def test_an_alias_bomb_is_refused():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    assert "expands to over" in problem("\n".join(["l0: &l0 [x]", *levels]))


def test_both_spellings_of_a_file_are_a_contradiction():
    assert "Keep one" in problem(**{"chain.yml": NODE})


def test_extends_merges_mappings_and_replaces_lists():
    library = """
tasks:
  base: {kind: subprocess, command: a, env: {A: 1, B: 1}, paths: [x], cwd: sub}
  middle: {extends: base, env: {B: 2}}
"""
    merged = task(
        "extends: middle, env: {A: null, C: 3}, paths: [y], script: b, cwd: null", library
    )
    assert (merged.id, merged.env, merged.paths) == (
        "middle",
        {"B": "2", "C": "3"},
        ("y",),
    )
    assert (merged.command, merged.script, merged.cwd) == ((), "b", ".")


def test_steps_and_nodes_extend_too():
    library = f"""
steps: {{s: {{tasks: [{TASK}]}}}}
nodes: {{n: {{kind: exec, steps: [extends: s], fix_loop: {{tasks: [extends: repair]}}}}}}
"""
    (loaded,) = load(
        "nodes: [{id: mine, extends: n, fix_loop: {max_attempts: 2}}]", library
    ).chain.nodes
    assert [placed.path for placed in every_task(loaded)] == [
        "mine.s.t",
        "mine.fix_loop.main.repair",
    ]
    assert loaded.fix_loop.max_attempts == 2


def test_an_entry_may_build_on_the_shipped_one_that_it_hides():
    merged = task("extends: code_review", "tasks: {code_review: {extends: code_review, model: m}}")
    assert (merged.skill, merged.model, merged.profile) == ("code_review", "m", None)


@pytest.mark.parametrize(
    ("library", "said"),
    [
        (
            "tasks:\n  a: {extends: b}\n  b: {extends: a}",
            ":3: 'extends' goes in a circle: a → b → a",
        ),
        ("tasks:\n  a: {extends: a}", ":2: 'extends' goes in a circle"),
        ("tasks:\n  a: {on_failure: {tasks: [extends: a]}}", ":2: 'extends' goes in a circle"),
        ("tasks:\n  unused: {comand: x}", ":2: Unknown key 'comand'"),
        ("tasks: [a]", ":1: 'tasks' must map each name"),
    ],
)
def test_errors_in_the_library(library, said):
    assert problem(library=library).startswith(f".kraft/library.yaml{said}")


def test_an_inherited_fault_is_placed_where_it_was_written():
    chain = "nodes: [{id: n, kind: exec, tasks: [extends: a]}]"
    said = problem(chain, "tasks:\n  a:\n    kind: subprocess\n    command: a | b")
    assert said.startswith(".kraft/library.yaml:4: ")


def test_a_repositorys_policy_lies_over_the_operators():
    operator = """
default: {attempts: 5, wall_clock_s: 10m}
protected_paths: [a]
max_concurrent: 2
budget: {daily_usd: 7}
"""
    policy = load(
        policy="default: {attempts: 2}\nprotected_paths: b\nbudget:", operator=operator
    ).policy
    assert (policy.default.attempts, policy.default.wall_clock_s) == (2, 600)
    assert (policy.protected_paths, policy.budget.daily_usd) == (("a", "b"), 7)


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ("budget:\n  daily_usd: 500", ":2: Only the operator's policy may set 'daily_usd'"),
        ("max_concurrent: 9", ":1: Only the operator's"),
        ("maxima: {max_attempts: 99}", ":1: Only the operator's"),
        ("budget:\n  work_item_usd: 11", ":2: The operator allows at most 10 for budget_usd"),
        ("default:\n  wall_clock_s: 5h", ":2: The operator allows at most 240 for timeout_minutes"),
        ("loops:\n  n: {attempts: 1}", ":2: A loop is named like 'n.fix_loop'"),
        ("loops:\n  m.fix_loop: {attempts: 1}", ":2: There is no loop 'm.fix_loop'"),
        ("push: no", ":1: 'push' cannot be 'no'"),
    ],
)
def test_errors_in_the_policy(policy, said):
    assert problem(policy=policy).startswith(f".kraft/policy.yaml{said}")


def test_an_operator_who_raises_a_default_raises_its_maximum():
    assert load(operator="budget: {work_item_usd: 30}").policy.maxima.budget_usd == 30


def test_without_a_chain_the_shipped_one_asks_before_pushing():
    rules = load(None)
    assert (rules.shipped, rules.policy.push) == (True, "ask")
    assert set(rules.skills) == {"code_review", "repair", "strict_judge"}
    assert load(None, policy="push: auto").policy.push == "auto"
