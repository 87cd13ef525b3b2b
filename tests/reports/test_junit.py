import pytest

from tests.reports.reading import messages, read


def suite(*cases, name="unit"):
    return f'<testsuite name="{name}">{"".join(cases)}</testsuite>'


def case(inside="", name="test_a", classname="tests.test_cart"):
    return f'<testcase classname="{classname}" name="{name}">{inside}</testcase>'


def test_a_failed_test_is_critical_whatever_the_chain_maps():
    data = suite(case('<failure message="assert 1 == 2">the traceback</failure>'))
    [finding] = read("junit", data, severities={"error": "minor"}).findings
    assert (finding.severity, finding.failure) == ("critical", True)
    assert finding.message == "tests.test_cart::test_a failed: assert 1 == 2"
    assert (finding.place, finding.detail) == ("tests/test_cart.py", "the traceback")


def test_a_test_has_one_tag_however_it_ends():
    failed = read("junit", suite(case('<failure message="a">shop/cart.py:3: A</failure>')))
    errored = read("junit", suite(case('<error message="b"/>')))
    passed = read("junit", suite(case()))
    assert {failed.findings[0].tag} == failed.failed == errored.failed == passed.passed
    assert read("junit", suite(case()), task="other.main.unit").passed != passed.passed


def test_suites_tell_namesakes_apart():
    data = f"<testsuites>{suite(case('<failure/>'))}{suite(case(), name='other')}</testsuites>"
    report = read("junit", data)
    assert (len(report.failed), len(report.passed)) == (1, 1)


def test_a_namesake_that_passes_excuses_nothing():
    assert read("junit", suite(case("<failure/>"), case())).passed == frozenset()


@pytest.mark.parametrize("inside", ["<skipped/>", '<skipped type="todo"/><failure/>'])
def test_a_skipped_test_neither_passed_nor_failed(inside):
    report = read("junit", suite(case(inside)))
    assert (report.findings, report.passed) == ((), frozenset())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"<testsuites>{case('<failure/>', 'adds', 'test')}</testsuites>", "adds failed"),
        (suite('<error message="hook broke"/>'), "unit failed: hook broke"),
        (f'<testsuite xmlns="urn:x">{case("<error/>", "a", "b")}</testsuite>', "b::a failed"),
        (suite(case("<failure/><system-err>boom</system-err>", "a", "b")), "b::a failed: boom"),
    ],
)
def test_no_dialect_hides_a_failure(data, message):
    assert messages(read("junit", data)) == [message]


@pytest.mark.parametrize(
    ("classname", "traceback", "place"),
    [
        ("com.shop.CartTest$Inner", "", "src/test/java/com/shop/CartTest.java"),
        (
            "com.shop.CartTest",
            "x\n\tat a.A.b(Assert.java:9)\n\tat a.C.d(Cart.java:7)\n\tat a.T.t(CartTest.java:3)",
            "src/main/java/com/shop/Cart.java:7",
        ),
        (
            "x",
            'File "tests/test_cart.py", line 3\nFile "shop/cart.py", line 8\nFile "/a.py", line 1',
            "shop/cart.py:8",
        ),
        ("tests.test_cart.TestPrice", "/usr/lib/cart.py:5: KeyError", "tests/test_cart.py"),
        ("nowhere", "../outside.py:5: KeyError", ""),
    ],
)
def test_places(classname, traceback, place):
    data = suite(case(f"<failure>{traceback}</failure>", classname=classname))
    assert read("junit", data).findings[0].place == place


def test_a_long_traceback_keeps_both_ends():
    traceback = "\n".join(f"frame {n} {'x' * 500}" for n in range(2000))
    [finding] = read("junit", suite(case(f"<failure>{traceback}</failure>"))).findings
    assert len(finding.message) < 700
    assert len(finding.detail) <= 4000
    assert finding.detail.startswith("frame 0 ")
    assert "frame 1999 " in finding.detail


def test_cargo_prints_one_document_for_each_test_program():
    document = (
        '<?xml version="1.0" encoding="UTF-8"?><testsuites><testsuite name="test">'
        '<testcase classname="crate" name="{}">{}</testcase></testsuite></testsuites>\n'
    )
    printed = document.format("adds", "") + document.format("sums", '<failure type="assert"/>')
    report = read("junit", printed + "all doctests ran in 0.1s\n", exited_nonzero=True)
    assert (len(report.passed), len(report.failed)) == (1, 1)


def test_a_doctest_is_the_same_test_after_lines_move():
    report = '<testsuite><testcase name="add (line {})"><failure/></testcase></testsuite>'
    assert read("junit", report.format(1)).failed == read("junit", report.format(9)).failed


@pytest.mark.parametrize("said", ["\x1b[31mred\x1b[0m\x00", "&#x1B;[31mred&#x1B;[0m&#x7;"])
def test_colours_and_control_characters_in_a_message_do_not_break_the_report(said):
    case = f'<testcase name="total"><failure message="got {said}"/></testcase>'
    assert messages(read("junit", f"<testsuite>{case}</testsuite>")) == ["total failed: got red"]
