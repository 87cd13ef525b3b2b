import pytest

from kraftbot.conversation.reading import Setting, read_comment, read_review
from kraftbot.conversation.usage import COMMANDS
from kraftbot.engine.verbs import VERBS

PLAIN = Setting("kraftbot")
THREAD = Setting("kraftbot", finding="tag", finding_is_open=True)
ASKING = Setting("kraftbot", question="Which of the two config_loaders should it use?")


def read(body, setting=PLAIN):
    return [(command.verb, command.text) for command in read_comment(body, setting)]


@pytest.mark.parametrize(
    ("body", "commands"),
    [
        ("/kraft approve", [("approve", "")]),
        ("Looks good.\r\n\r\n/KRAFT Approve!\r\n", [("approve", "")]),
        ("  /kraft\xa0retry", [("retry", "")]),
        ("/kraft", [("help", "")]),
        ("/kraft aprove", [("aprove", "")]),
        (
            "/kraft set-policy max_attempts=5\n/kraft retry\nThanks",
            [("set-policy", "max_attempts=5"), ("retry", "")],
        ),
        (
            "/kraft steer Use `a`:\n\n```\n/kraft skip\n```\n/kraft resume",
            [("steer", "Use `a`:\n\n```\n/kraft skip\n```"), ("resume", "")],
        ),
        ("/kraft steer `a` is wrong", [("steer", "`a` is wrong")]),
        ("/kraft reject\nToo slow.<!-- secret -->\n> old words", [("reject", "Too slow.")]),
        ("> /kraft skip\n\n/kraft retry", [("retry", "")]),
        (
            "/kraft steer Do it.\n\nOn 4 Jan, kraftbot\n<n@example.com> wrote:\n/kraft skip",
            [("steer", "Do it.")],
        ),
        ("/kraft steer Do it.\n-- \nMy signature", [("steer", "Do it.")]),
        ("@kraftbot, use a set", [("steer", "use a set")]),
        ("Could @KraftBot[bot] use a set?", [("steer", "Could @KraftBot[bot] use a set?")]),
        ("@kraftbot retry", [("retry", "")]),
    ],
)
def test_what_is_a_command(body, commands):
    assert read(body) == commands


@pytest.mark.parametrize(
    "body",
    [
        "Should we /kraft approve this?",
        "/kraftwerk approve",
        "> /kraft approve",
        "> quoted\n/kraft approve",
        "- > /kraft approve",
        "`/kraft approve`",
        "See `this\n/kraft approve\n` here",
        "```\n/kraft approve\n```",
        "~~~\n/kraft approve",
        "    /kraft approve",
        "<!--\n/kraft approve\n-->",
        "Text <!--\n\n/kraft approve",
        "<blockquote>\n\n/kraft approve\n\n</blockquote>",
        "<blockquote>\n<blockquote>a</blockquote>\n/kraft approve\n</blockquote>",
        "<pre>\n/kraft approve\n</pre>",
        "Thanks\n\n-----Original Message-----\n/kraft approve",
        "Thanks\n\nFrom: kraftbot\nSent: Monday\n\n/kraft approve",
        "`@kraftbot` is slow",
        "> @kraftbot do it\n\nI disagree",
        "Mail me@kraftbot.example or @kraftbot-fan",
        "Nice work!",
        "",
    ],
)
def test_what_is_never_acted_on(body):
    assert read(body) == []


def test_a_reply_in_an_open_findings_thread_is_a_steer_about_it():
    (command,) = read_comment("> quoted\n\nUse a set.", THREAD)
    assert (command.verb, command.text, command.finding) == ("steer", "Use a set.", "tag")
    assert read("@olga what do you think?", THREAD) == []
    assert read("Thanks!", Setting("kraftbot", finding="tag")) == []


@pytest.mark.parametrize(
    ("quoted", "answers"),
    [
        (
            "> ### Waiting\n> > Which of the two config\\_loaders\n> > should it use?",
            True,
        ),
        ("> the two config_loaders", True),
        ("> it", False),
        ("> Something else that somebody said", False),
    ],
)
def test_quoting_the_question_answers_it(quoted, answers):
    assert read(f"{quoted}\n\nThe first.", ASKING) == ([("steer", "The first.")] if answers else [])


@pytest.mark.parametrize(
    ("state", "body", "at_gate", "commands"),
    [
        ("approved", "LGTM", True, [("approve", "")]),
        ("approved", "/kraft approve", True, [("approve", "")]),
        ("approved", "LGTM", False, []),
        ("changes_requested", "Not yet.", True, [("reject", "Not yet.\n\na.py:1: Rename")]),
        ("changes_requested", "Not yet.", False, []),
        ("commented", "/kraft retry", False, [("retry", "")]),
    ],
)
def test_reviews(state, body, at_gate, commands):
    said = read_review(state, body, ["a.py:1: Rename"], PLAIN, at_gate=at_gate)
    assert [(command.verb, command.text) for command in said] == commands


def test_help_lists_every_verb():
    assert [usage.split()[0] for usage in COMMANDS] == list(VERBS)
