from pathlib import Path

import pytest
import yaml

from kraftbot.ci.classify import classify, job_findings
from kraftbot.forges.protocol import Annotation, CiJob

TABLE = yaml.safe_load(Path(__file__).with_name("failures.yaml").read_text("utf-8"))["jobs"]
REAL_LOGS = Path(__file__).parents[1] / "engine/logs"
EXIT = "##[error]Process completed with exit code 1."
SHUTDOWN = "##[error]The runner has received a shutdown signal."


def a_job(*annotations, name="test", conclusion="failure"):
    return CiJob(1, name, conclusion, annotations, failed_step="Run tests")


def job_of(row):
    errors = [Annotation("failure", text, path=".github") for text in row.get("errors", ())]
    others = [Annotation(**each) for each in row.get("annotations", ())]
    return a_job(*errors, *others, conclusion=row.get("conclusion", "failure"))


@pytest.mark.parametrize("row", TABLE.values(), ids=TABLE)
def test_the_table(row):
    diagnosis = classify(job_of(row), row.get("log", ""))
    assert diagnosis.cause == row["cause"], diagnosis.evidence
    assert diagnosis.once == row.get("once", False)
    assert diagnosis.rate_limited == row.get("rate_limited", False)
    assert diagnosis.evidence
    assert job_findings(job_of(row), row.get("log", ""), "ci.main.wait")


def test_half_of_the_table_is_lookalikes():
    assert len(TABLE) >= 50
    assert sum(row.get("lookalike", False) for row in TABLE.values()) >= len(TABLE) / 2


@pytest.mark.parametrize("log", sorted(REAL_LOGS.iterdir()), ids=lambda path: path.stem)
def test_no_sign_outweighs_a_real_failure(log):
    for name, row in TABLE.items():
        both = f"{log.read_text('utf-8')}\n{row.get('log', '')}"
        assert classify(job_of(row), both).cause != "infrastructure", name


def test_the_evidence_is_the_line_that_decided():
    assert classify(a_job(), f"building\n{SHUTDOWN}").evidence == SHUTDOWN[len("##[error]") :]
    assert classify(a_job(), f"FAILED test_a\n{SHUTDOWN}").evidence == "FAILED test_a"


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("ConnectionError: MIRROR (eu) is down", "infrastructure"),
        ("mirror eu is down", "code"),
        ("mirror (eu) is down\nusing another\n3 links are broken", "code"),
        ("FAILED test_a - mirror (eu) is down", "code"),
    ],
)
def test_a_repositorys_own_phrases(log, cause):
    assert classify(a_job(), f"{log}\n{EXIT}", ["Mirror (eu) is down", " "]).cause == cause


def test_annotations_become_findings():
    wrong = Annotation("failure", "Wrong total\nin detail", "cart", "shop/cart.py", 3)
    boilerplate = Annotation("failure", "Process completed with exit code 1.", path=".github")
    warning = Annotation("warning", "Old", path="shop/old.py", line=1)
    [finding] = job_findings(a_job(boilerplate, wrong, wrong, warning), "", "ci.main.wait")
    assert (finding.place, finding.message) == ("shop/cart.py:3", "`test`: cart: Wrong total")
    assert (finding.severity, finding.failure) == ("critical", True)
    assert (finding.source_plugin, finding.detail) == ("ci.main.wait", "Wrong total\nin detail")


def test_an_annotation_outside_the_repository_has_no_file():
    [finding] = job_findings(a_job(Annotation("failure", "No", path="../x.py", line=3)), "", "a")
    assert (finding.file, finding.line) == (None, None)


@pytest.mark.parametrize(
    ("tool", "place"),
    [
        ("pytest", "tests/test_cart.py:6"),
        ("unittest", "shop/cart.py:6"),
        ("node-spec", "cart.test.js:6"),
        ("cargo-test", "src/lib.rs:5"),
    ],
)
def test_without_annotations_the_log_gives_the_finding(tool, place):
    log = (REAL_LOGS / f"{tool}.txt").read_text("utf-8") + EXIT
    log = log.replace("/home/dev/shop", "/home/runner/work/shop/shop")
    [finding] = job_findings(a_job(), log, "ci.main.wait")
    assert (finding.place, finding.failure) == (place, True)
    assert finding.message.startswith('`test` failed at "Run tests": ')
    assert "##[" not in finding.detail


def test_a_timeout_is_named_though_the_log_lacks_it():
    timeout = Annotation("failure", "The job has exceeded the maximum execution time of 5m0s")
    assert "exceeded the maximum" in job_findings(a_job(timeout), "testing", "a")[0].message


def test_the_same_failure_has_one_tag_in_every_job_and_run():
    def tag(name, log):
        return job_findings(a_job(name=name), log, "ci.main.wait")[0].tag

    first = tag("test (3.11)", "2026-01-02T03:04:05.1Z FAILED test_a (1.2s)")
    assert first == tag("test (3.12)", "2026-01-03T04:05:06.2Z FAILED test_a (3.4s)")
    assert first != tag("test (3.11)", "FAILED test_b")
