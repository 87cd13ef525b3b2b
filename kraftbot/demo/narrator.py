"""Printing a pull request's conversation as it grows."""

import re

from rich.console import Console
from rich.markdown import Markdown
from rich.panel import Panel
from rich.text import Text

from kraftbot.conversation import markers
from kraftbot.demo.github.pull import PullRequest
from kraftbot.demo.github.records import Comment

_WIDTH = 100


class Narrator:
    def __init__(self, pull: PullRequest) -> None:
        self._pull = pull
        self._console = Console(width=min(_WIDTH, Console().width))
        self._told: set[object] = {pull.head}

    def heading(self, text: str) -> None:
        self._console.print()
        self._console.rule(Text(text, "bold"))

    async def catch_up(self) -> None:
        pull = self._pull
        inline = {comment.id: thread for thread in pull.threads for comment in thread.comments}
        comments = [*pull.comments, *(c for thread in pull.threads for c in thread.comments)]
        for comment in sorted(comments, key=lambda comment: comment.id):
            if markers.read(comment.body) != markers.SUMMARY and self._is_news(comment.id):
                thread = inline.get(comment.id)
                self._show(
                    comment, f"on {thread.path}:{thread.note.line}" if thread else "commented"
                )
        for commit in await pull.commits():
            if self._is_news(commit.sha):
                self._line(f"pushed {commit.sha[:7]}: {commit.message.splitlines()[0]}")
        for thread in pull.threads:
            if thread.resolved and self._is_news(("resolved", thread.id)):
                self._line(f"resolved the thread on {thread.path}:{thread.note.line}")
        if (check := pull.check) and self._is_news((check.id, check.state)):
            self._line(f"check on {check.head_sha[:7]}: {check.state} ({check.title})")

    def show_summary(self) -> None:
        for comment in self._pull.bot_comments:
            if markers.read(comment.body) == markers.SUMMARY:
                self._show(comment, "keeps this summary up to date")

    def _is_news(self, fact: object) -> bool:
        is_news = fact not in self._told
        self._told.add(fact)
        return is_news

    def _line(self, text: str) -> None:
        self._console.print(Text(f"  ● {text}", "cyan"))

    def _show(self, comment: Comment, action: str) -> None:
        # What a browser would make of the markup that a terminal lacks.
        body = re.sub(r"<!--.*?-->\n|</?(?:sub|details|summary)>", "", comment.body)
        body = re.sub(r"\b([0-9a-f]{7})[0-9a-f]{33}\b", r"\1", body)
        colour = "blue" if comment.author.endswith("[bot]") else "green"
        title = Text(f"{comment.author} {action}")
        self._console.print(
            Panel(Markdown(body), title=title, title_align="left", border_style=colour)
        )
