import pytest

from kraftbot.tasks.reports import BadReport
from tests.reports.reading import places, read


@pytest.mark.parametrize(
    "printed",
    [
        pytest.param("docs/read me.md\n", id="gofmt"),
        pytest.param("/home/dev/shop/docs/read me.md\r\n" * 2, id="rustfmt"),
        pytest.param("would reformat /home/dev/shop/docs/read me.md\n\nOh no!", id="black"),
        pytest.param("Would reformat: docs/read me.md\n1 file would be reformatted", id="ruff"),
        pytest.param("ERROR: docs/read me.md Imports are incorrectly sorted.", id="isort"),
        pytest.param(
            "Checking formatting...\n[\x1b[33mwarn\x1b[39m] docs/read me.md\n"
            "[warn] Code style issues found in the above file. Run Prettier with --write to fix.",
            id="prettier",
        ),
    ],
)
def test_every_formatters_list_gives_the_same_finding(printed):
    (finding,) = read("files", printed).findings
    assert (finding.severity, finding.place) == ("important", "docs/read me.md")
    assert finding.tag == read("files", "docs/read me.md").findings[0].tag


def test_a_generated_file_counts_where_the_formatter_clearly_names_it():
    report = read("files", "v1.2\n[warn] out/gen.js\n", exited_nonzero=True)
    assert places(report) == [("important", "out/gen.js")]


def test_a_formatter_that_fails_and_lists_nothing_has_crashed():
    with pytest.raises(BadReport, match="lists nothing"):
        read("files", "[error] Cannot find package 'prettier-plugin-x'", exited_nonzero=True)


def test_a_file_that_cannot_be_parsed_is_not_one_that_was_only_unformatted():
    said = (
        "error: cannot format docs/read me.md: Cannot parse: 1:4",
        "would reformat docs/read me.md",
    )
    broken, untidy = (read("files", line).findings[0] for line in said)
    assert (broken.message, untidy.message) == (
        "The file cannot be parsed.",
        "The file is not formatted.",
    )
