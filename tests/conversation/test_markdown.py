"""Text from tasks and people stays text."""

import html
import re

import pytest
from cmarkgfm import Options, github_flavored_markdown_to_html
from hypothesis import given, settings
from hypothesis import strategies as st

from kraftbot.conversation import markdown as md
from kraftbot.conversation.reading import Setting, read_comment

PIECES = [
    *(
        "`",
        "``",
        "```",
        "```suggestion",
        "~~~",
        "\\",
        "\n",
        "\n\n",
        "\r",
        "    ",
        " ",
        "|",
        "a",
        "- ",
    ),
    *(
        "<!--",
        "-->",
        "<img src=x>",
        "</details>",
        "[x](http://x)",
        "![x](y)",
        "&#64;maya",
        "# ",
        "===",
    ),
    *("@maya", "@kraftbot ", "/kraft approve", "#12", "gh-1", "*", "_"),
    *("http://a.b/", "www.a.b", "`<b>@maya`"),
]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def assert_inert(rendered, *allowed):
    """As GitHub's own parser reads it."""
    page = github_flavored_markdown_to_html(rendered, Options.CMARK_OPT_UNSAFE)
    assert set(re.findall("</?([^>]*)>", page)) <= {"p", "code", "pre", "ul", "li", *allowed}
    prose = html.unescape(re.sub("<code>.*?</code>", " ", page, flags=re.DOTALL))
    assert not re.search(r"@\w|#\d|\bgh-\d", prose)
    assert read_comment(rendered, Setting("kraftbot")) == []
    assert "END" in prose


@given(hostile)
@settings(max_examples=400)
def test_no_text_becomes_markup_a_mention_or_a_command(words):
    assert_inert(f"{md.text(words)}\n\nEND")
    assert_inert(f"- {md.code(words)} {md.line(words)}\n- END")
    assert_inert(f"{md.block(words)}\n\nEND")


@given(hostile)
def test_no_text_leaves_its_cell(words):
    table = f"| a | b |\n|---|---|\n| {md.cell(words)} | END |"
    assert_inert(table, "table", "thead", "tbody", "tr", "th", "td")


@pytest.mark.parametrize(
    "words", ["Call `f(<a>)` in my_module, line 3.", "Look:\n\n```\nif a < b:\n```"]
)
def test_ordinary_words_and_code_are_left_as_they_are(words):
    assert md.text(words) == words


def test_a_cut_says_so_and_leaves_no_part_of_a_secret():
    assert md.text(f"token ghs_{'a' * 40} and more", limit=20) == "token \\[redacted\\] and… (cut)"
