import pytest

from kraftbot.engine.findings import new_finding
from kraftbot.git.diffs import FileChange, Hunk
from kraftbot.tasks.attribution import split
from kraftbot.tasks.reports.diagnostics import diagnostic_tag

TWO_LINES_ON_TOP = [Hunk(old=range(1, 1), new=range(1, 3))]
THIRD_DELETED = [Hunk(old=range(3, 4), new=range(3, 3))]
THIRD_REWRITTEN = [Hunk(old=range(3, 4), new=range(3, 4))]


@pytest.mark.parametrize(
    ("base", "head", "hunks", "own"),
    [
        pytest.param([5], [7], TWO_LINES_ON_TOP, [], id="moved-down"),
        pytest.param([5], [2], TWO_LINES_ON_TOP, [2], id="on-a-changed-line"),
        pytest.param([5], [5, 9], [], [9], id="one-excuses-one"),
        pytest.param([5], [4, 7], TWO_LINES_ON_TOP, [4], id="the-new-one-comes-first"),
        pytest.param([5], [9], [], [9], id="the-old-one-is-gone"),
        pytest.param([1], [1], [Hunk(old=range(1, 3), new=range(1, 1))], [], id="top-of-the-file"),
        pytest.param([3], [3], THIRD_DELETED, [], id="first-of-a-block-deleted"),
        pytest.param([3], [2], THIRD_DELETED, [], id="last-line-deleted"),
        pytest.param([3], [8], THIRD_DELETED, [], id="first-use-deleted"),
        pytest.param([3], [4], THIRD_REWRITTEN, [4], id="one-mended-and-another-broken"),
        pytest.param([9], [9], TWO_LINES_ON_TOP, [], id="at-a-fixed-number"),
        pytest.param([5], [5, 7], TWO_LINES_ON_TOP, [5], id="the-one-that-stayed-comes-first"),
        pytest.param([None], [None], TWO_LINES_ON_TOP, [], id="whole-file"),
    ],
)
def test_which_of_several_alike_are_the_changes_own(base, head, hunks, own):
    findings = [new_finding("important", "Undefined", "lint", "a.py", line) for line in head]
    change = FileChange("a.py", "a.py", "100644", "100644", "old", "new", hunks)
    mine, inherited = split(findings, [(findings[0].tag, line) for line in base], {"a.py": change})
    assert [finding.line for finding in mine] == own
    assert len(mine) + len(inherited) == len(head)


def test_a_test_is_known_wherever_it_fails():
    failed = new_finding("critical", "test_total failed", "unit", "b.py", 9, failure=True)
    assert split([failed], [(failed.tag, 5)], {}) == ((), (failed,))


@pytest.mark.parametrize(
    ("message", "same"),
    [
        ("R0915: Too many statements ({}/50) (too-many-statements)", True),
        ("C901: `total` is too complex ({} > 10)", True),
        ("File has too many lines ({}). Maximum allowed is 30 max-lines", True),
        ("Function 'total' has a complexity of {}. Maximum allowed is 20 complexity", True),
        ("Too many values to unpack (2 expected, {} provided)", False),
        ("Expected {} arguments, but got 1.", False),
    ],
)
def test_what_is_too_big_is_the_same_finding_at_any_size(message, same):
    before, after = (diagnostic_tag("lint", "a.py", message.format(size)) for size in (60, 59))
    assert (before == after) is same
