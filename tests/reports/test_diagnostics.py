import json
import time

import pytest

from kraftbot.engine.findings import tag_of
from kraftbot.tasks.reports import BadReport
from tests.reports.reading import TREE, messages, places, read


def result(uri="shop/cart.py", base=None, **fields):
    place = {"artifactLocation": {"uri": uri, "uriBaseId": base}, "region": {"startLine": 3}}
    return {"message": {"text": "No."}, "locations": [{"physicalLocation": place}]} | fields


def sarif(*results, **run):
    return json.dumps({"version": "2.1.0", "runs": [{"results": results} | run]})


@pytest.mark.parametrize(
    ("levels", "exited_nonzero", "severities", "expected"),
    [
        ("error warning note", False, {}, "important minor minor"),
        ("error warning note", True, {}, "important minor minor"),
        ("warning note", False, {}, "minor minor"),
        ("warning note", True, {}, "important minor"),
        ("note", True, {}, "important"),
        ("warning", True, {"warning": "minor"}, "minor"),
        ("error note", False, {"error": "critical", "note": "important"}, "critical important"),
    ],
)
def test_levels(levels, exited_nonzero, severities, expected):
    data = sarif(*(result(level=level) for level in levels.split()))
    report = read("sarif", data, exited_nonzero=exited_nonzero, severities=severities)
    assert [finding.severity for finding in report.findings] == expected.split()
    assert not any(finding.failure for finding in report.findings)


@pytest.mark.parametrize(
    ("uri", "cwd", "place"),
    [
        ("./shop/../shop/cart.py", ".", "shop/cart.py:3"),
        (f"{TREE}/shop/cart.py", "web", "shop/cart.py:3"),
        (f"file://{TREE}/docs/read%20me.md", ".", "docs/read me.md:3"),
        (f"file:{TREE}/shop/cart.py", ".", "shop/cart.py:3"),
        ("docs/read%20me.md", ".", "docs/read me.md:3"),
        ("shop\\cart.py", ".", "shop/cart.py:3"),
        ("src/cart.js", "web", "web/src/cart.js:3"),
        ("../shop/cart.py", "web", "shop/cart.py:3"),
        ("shop/cart.py", "web", "shop/cart.py:3"),
        ("com/shop/Cart.java", ".", "src/main/java/com/shop/Cart.java:3"),
        ("build/made.py", "web", "web/build/made.py:3"),
        ("../cart.py", ".", ""),
        ("/usr/lib/shop/cart.py", ".", ""),
        (f"{TREE}-old/shop/cart.py", ".", ""),
        (f"file://{TREE}/%2e%2e/secret", ".", ""),
        ("https://example.com/shop/cart.py", ".", ""),
        ("shop/cart.py%00", ".", ""),
    ],
)
def test_paths(uri, cwd, place):
    [finding] = read("sarif", sarif(result(uri)), cwd=cwd).findings
    assert finding.place == place
    assert (finding.line is None) == (place == "")


def test_sarif_bases():
    bases = {
        "ROOT": {"uri": f"file://{TREE}/"},
        "WEB": {"uri": "web/", "uriBaseId": "ROOT"},
        "SDK": {"uri": "file:///opt/sdk/"},
        "LOOP": {"uri": "../", "uriBaseId": "LOOP"},
    }
    results = [result("src/cart.js", base) for base in ("WEB", "%SRCROOT%", "SDK", "LOOP")]
    report = read("sarif", sarif(*results, originalUriBaseIds=bases))
    assert [each.file for each in report.findings] == ["web/src/cart.js", "src/cart.js", None, None]


def test_sarif_results_may_refer_to_rules_and_artifacts():
    rule = {
        "id": "R1",
        "defaultConfiguration": {"level": "error"},
        "messageStrings": {"default": {"text": "{0} is unused."}},
    }
    terse = {
        "ruleIndex": 0,
        "message": {"id": "default", "arguments": ["x"]},
        "locations": [{"physicalLocation": {"artifactLocation": {"index": 0}}}],
    }
    artifacts = [{"location": {"uri": "shop/cart.py"}}]
    report = read("sarif", sarif(terse, tool={"driver": {"rules": [rule]}}, artifacts=artifacts))
    assert (places(report), messages(report)) == (
        [("important", "shop/cart.py")],
        ["R1: x is unused."],
    )


@pytest.mark.parametrize(
    ("fields", "count"),
    [
        ({"suppressions": [{"kind": "inSource"}]}, 0),
        ({"suppressions": [{"status": "rejected"}]}, 1),
        ({"suppressions": []}, 1),
        ({"kind": "pass"}, 0),
        ({"baselineState": "absent"}, 0),
    ],
)
def test_sarif_results_that_do_not_stand_are_skipped(fields, count):
    assert len(read("sarif", sarif(result(**fields))).findings) == count


def test_rdjsonl():
    place = {"path": "shop/cart.py", "range": {"start": {"line": 2}}}
    lines = [{"message": "a", "location": place, "severity": 1}, {"message": "b"}]
    report = read("rdjson", "\r\n\r\n".join(map(json.dumps, lines)))
    assert places(report) == [("important", "shop/cart.py:2"), ("minor", "")]


def test_checkstyle():
    report = read(
        "checkstyle",
        """<checkstyle><file name="shop/cart.py">
        <error line="0" severity="info" message="No header." source="com.x.HeaderCheck"/>
        <error line="4" severity="ignore" message="Whatever."/></file></checkstyle>""",
    )
    assert places(report) == [("minor", "shop/cart.py")]
    assert messages(report) == ["HeaderCheck: No header."]


@pytest.mark.parametrize(
    "line",
    [
        "10:00:01: error: started",
        "localhost:8080: error: refused",
        "http://example.com/a.py:80: error: refused",
        "see shop/cart.py:3: for more",
        "    at total (src/cart.js:3:4)",
        "/usr/lib/python3/site.py:3: DeprecationWarning: old",
        "shop/cart.py:3:4",
        "__init__.py:3: error: which one?",
    ],
)
def test_text_that_only_looks_like_a_diagnostic(line):
    assert read("text", line).findings == ()


def test_text_keeps_an_error_in_an_untracked_file():
    report = read("text", "gen/a.ts(1,2): error TS1: No.\n/usr/include/a.h:3:1: error: No.")
    assert places(report) == [("important", "gen/a.ts:1"), ("important", "")]
    assert report.findings[1].detail == "/usr/include/a.h:3"


def test_text_notes_join_their_error():
    [finding] = read("text", "shop/cart.py:3: error: No.\nshop/cart.py:3: note: Try so.").findings
    assert (finding.message, finding.detail) == ("No.", "Try so.")


def test_text_without_a_level_follows_the_exit_code():
    line = "\ufeffdocs/read me.md:3:1 MD022 No.\r\n"
    assert places(read("text", line)) == [("minor", "docs/read me.md:3")]
    assert places(read("text", line, exited_nonzero=True)) == [("important", "docs/read me.md:3")]


def test_tags_survive_moved_lines_and_another_checkout():
    def tag(tree, line, name="x"):
        text = f"{tree}/shop/cart.py:{line}: {name} in {tree}/shop was defined on line {line - 1}"
        return read("text", text, tree=tree).findings[0].tag

    assert tag("/base", 5) == tag("/head", 9) != tag("/head", 9, "y")


def test_the_tag_is_the_usual_one():
    [finding] = read("sarif", sarif(result(ruleId="R1"))).findings
    assert finding.tag == tag_of("verify.main.check", "shop/cart.py", "R1: No.")


BOMB = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><testsuite name="&b;"/>'
CRASHED = {
    "executionSuccessful": False,
    "toolExecutionNotifications": [{"message": {"text": "Out of memory"}}],
}


@pytest.mark.parametrize(
    ("format", "data", "cause"),
    [
        ("sarif", "", "is empty"),
        ("sarif", "> shop@1.0 lint\n" + sarif(), "it starts '> shop@1.0 lint"),
        ("sarif", sarif(result())[:-9], "EOF"),
        ("sarif", "{}", "runs: Field required"),
        ("sarif", '{"version": "1.0.0", "runs": []}', "version 1.0.0"),
        ("sarif", sarif(invocations=[CRASHED]), r"the tool failed \(Out of memory\)"),
        pytest.param("sarif", "[" * 10_000, "recursion", id="deep-json"),
        ("rdjson", sarif(result()), "neither `diagnostics`"),
        ("rdjson", '{"message": "a"}\n{"mess', "not valid"),
        ("checkstyle", "<testsuite/>", "starts with <testsuite>"),
        ("checkstyle", "<checkstyle><file><exception/></file></checkstyle>", "crashed"),
        ("checkstyle", BOMB, "entities"),
        ("junit", BOMB, "entities"),
        ("junit", '<!DOCTYPE a [<!ATTLIST testcase name CDATA "a">]><testsuite/>', "DOCTYPE"),
        ("junit", "<testsuite><testcase", "unclosed token"),
        ("junit", '<?xml version="1.0" encoding="nope"?><testsuite/>', "unknown encoding"),
        pytest.param("junit", "<testsuite>" * 2000 + "</testsuite>" * 2000, "nests", id="deep-xml"),
    ],
)
def test_broken_reports(format, data, cause):
    with pytest.raises(BadReport, match=cause):
        read(format, data)


@pytest.mark.parametrize(
    ("format", "clean"),
    [
        ("sarif", sarif()),
        ("rdjson", ""),
        ("rdjson", '{"source": {"name": "lint"}}'),
        ("checkstyle", "<checkstyle/>"),
        ("junit", '<testsuite><testcase name="a"/></testsuite>'),
        ("text", "Traceback (most recent call last):"),
    ],
)
def test_a_clean_report_cannot_explain_a_failure(format, clean):
    assert read(format, clean).findings == ()
    with pytest.raises(BadReport, match="lists nothing"):
        read(format, clean, exited_nonzero=True)


LARGE = {
    "sarif": lambda names: sarif(*map(result, names)),
    "text": lambda names: "\n".join(f"{name}:1: no" for name in names),
    "junit": lambda names: "<testsuite>{}</testsuite>".format(
        "".join(f'<testcase name="{n}"><failure>{n}:1: E</failure></testcase>' for n in names)
    ),
}


@pytest.mark.parametrize("format", LARGE)
def test_many_findings_in_many_files_take_linear_time(format):
    names = [f"part{n}/index.py" for n in range(5000)]
    started = time.process_time()
    report = read(format, LARGE[format](names), files=[f"src/{name}" for name in names])
    assert time.process_time() - started < 3
    assert [finding.file for finding in report.findings] == [f"src/{name}" for name in names]
