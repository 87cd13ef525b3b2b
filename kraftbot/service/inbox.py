"""From a delivery to news for the rules. A delivery is only a hint, so the forge is asked."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass

import structlog

from kraftbot.conversation import markers, reading
from kraftbot.conversation.display import Display
from kraftbot.conversation.findings import is_settled
from kraftbot.engine.inputs import (
    Arrival,
    Command,
    Commands,
    ForgeNews,
    Input,
    Origin,
    PullSeen,
    RulesChanged,
)
from kraftbot.engine.item import Item
from kraftbot.engine.pulls import Person, Pull, Repo
from kraftbot.errors import Refused
from kraftbot.forges.protocol import Forge, Pulls
from kraftbot.service.context import Context, News
from kraftbot.service.intake import repo_of, subject_of
from kraftbot.store import items
from webhooks import events

log = structlog.get_logger()


async def read_pull(pulls: Pulls, number: int, *, invited: bool = False) -> PullSeen:
    asked_at = time.time()
    return PullSeen(await pulls.pull(number), asked_at, invited=invited)


async def interpret(context: Context, event: events.Event, item: Item | None) -> News:
    repo = repo_of(event)
    forge = context.forges[repo.forge]
    if not await forge.serves(repo):
        log.info("not a repository that this server serves", repository=repo.name)
        return {}
    news: defaultdict[str, list[Input]] = defaultdict(list)
    for each in await _completed(forge, event, item):
        reader = _Reader(context, forge, repo, each.sender, item)
        for key, inputs in (await reader.read(each)).items():
            news[key] += inputs
    return dict(news)


async def _completed(forge: Forge, event: events.Event, item: Item | None) -> list[events.Event]:
    if not isinstance(event, events.PullEvent):
        return [event]
    api = forge.api(repo_of(event))
    completed = list(await api.complete(event))
    if isinstance(event, events.PullChanged) and not event.head_sha and _matters(event, item):
        # Every command reads the pull request, so nothing older than one that was obeyed is found.
        completed += await api.missed(event.number, item.pull.updated_at if item else 0)
    return completed


def _matters(event: events.PullChanged, item: Item | None) -> bool:
    return item is not None or event.action != "other"


@dataclass
class _Reader:
    context: Context
    forge: Forge
    repo: Repo
    sender: events.Sender
    item: Item | None

    async def read(self, event: events.Event) -> News:
        match event:
            case events.PullChanged():
                news = await self.pull_changed(event)
            case events.Commented():
                news = await self.commented(event)
            case events.Reviewed():
                news = await self.reviewed(event)
            case events.ThreadResolved():
                news = await self.thread_resolved(event)
            case events.ButtonPressed():
                return await self.button_pressed(event)
            case events.CiChanged():
                return await self.ci_changed(event)
            case events.DefaultBranchPushed():
                waiting = await self.context.db.read(items.awaiting_rules, self.repo.key)
                return {key: [RulesChanged()] for key in waiting}
        return {subject_of(event): news} if news else {}

    async def pull_changed(self, event: events.PullChanged) -> list[Input]:
        if not _matters(event, self.item):
            return []
        invited = event.action != "other"
        seen = await read_pull(self.forge.pulls(self.repo), event.number, invited=invited)
        if event.action not in ("opened", "pushed"):
            return [seen]
        arrival = Arrival(
            sha=event.head_sha,
            by=Person(login=self.sender.login, is_bot=await self._is_a_bot()),
            can_write=await self._vouches_for(seen.pull, opened=event.action == "opened"),
            at=event.at or seen.pull.updated_at,
            before=event.before,
            opened=event.action == "opened",
        )
        return [PullSeen(seen.pull, seen.read_at, arrival)]

    async def _vouches_for(self, pull: Pull, *, opened: bool) -> bool:
        # Anyone can open a pull request from someone else's fork, without having pushed to it.
        if pull.fork_owner is None or (opened and pull.fork_owner != self.sender.login):
            return False
        return not (await self._is_a_bot() or await self._bar())

    async def commented(self, event: events.Commented) -> list[Input]:
        if await self._is_a_bot():
            return []
        display = await self._display(event.number, event.thread)
        setting = await self._setting(display, event.thread)
        # On a thread, since anyone can write Markdown that takes a second to parse.
        commands = await asyncio.to_thread(reading.read_comment, event.body, setting)
        if event.recovered:
            # Words that meant nothing when they were written must not come to mean something now.
            commands = [command for command in commands if not command.implied]
        is_a_steer = [command.verb for command in commands] == ["steer"]
        if is_a_steer and event.thread and await self._is_part_of_a_rejection(event):
            return []
        origin = Origin(
            id=f"{'inline' if event.thread else 'comment'} {event.comment_id}",
            comment=event.comment_id,
            thread=event.thread,
            written_at=event.written_at,
            after_note=None if event.thread else self._note_before(display, event.comment_id),
        )
        return await self._order(event.number, commands, origin)

    async def _is_part_of_a_rejection(self, event: events.Commented) -> bool:
        """Then its words go with its review's, whichever delivery comes first."""
        item, api = self.item, self.forge.api(self.repo)
        if not item or not (item.waiting_gate or any(id.startswith("review") for id in item.heard)):
            return False
        theirs = [r for r in await api.reviews(event.number) if r.author.login == self.sender.login]
        rejection = next((r for r in reversed(theirs) if r.state == "changes_requested"), None)
        if not rejection or not (item.waiting_gate or f"review {rejection.id}" in item.heard):
            return False
        comments = await api.review_comments(event.number, rejection.id)
        return any(comment.id == event.comment_id for comment in comments)

    async def reviewed(self, event: events.Reviewed) -> list[Input]:
        news: list[Input] = [ForgeNews()] if self.item else []
        if await self._is_a_bot():
            return news
        at_gate, inline = bool(self.item and self.item.waiting_gate), []
        if at_gate and event.state == "changes_requested":
            comments = await self.forge.api(self.repo).review_comments(
                event.number, event.review_id
            )
            inline = [
                f"{comment.path}{f':{comment.line}' if comment.line else ''}: {words}"
                for comment in comments
                if not comment.edited
                and (words := await asyncio.to_thread(reading.own_words, comment.body))
            ]
        setting = await self._setting(Display(), None)
        commands = await asyncio.to_thread(
            reading.read_review, event.state, event.body, inline, setting, at_gate=at_gate
        )
        typed = any(not command.implied for command in commands)
        origin = Origin(
            f"review {event.review_id}",
            head=event.commit,
            written_at=event.written_at,
            review=event.review_id if typed else None,
        )
        return news + await self._order(event.number, commands, origin)

    async def thread_resolved(self, event: events.ThreadResolved) -> list[Input]:
        if not self.item or await self._is_a_bot():
            return []
        tag = (await self._display(event.number, event.thread)).finding_in(event.thread)
        commands = [Command("dismiss", finding=tag, implied=True)] if tag and event.resolved else []
        return [*await self._order(event.number, commands, Origin()), ForgeNews()]

    async def button_pressed(self, event: events.ButtonPressed) -> News:
        # A button on an earlier head's check is about nothing that is still there.
        on_head = await self.context.db.read(items.open_in, self.repo.key, event.head_sha)
        numbers = [listed.number for listed in on_head if event.number in (None, listed.number)]
        command, origin = Command(event.command), Origin(head=event.head_sha)
        return {self.repo.item_key(n): await self._order(n, [command], origin) for n in numbers}

    async def ci_changed(self, event: events.CiChanged) -> News:
        news = ForgeNews(failed_head=event.head_sha if event.workflow_failed else None)
        known = await self.context.db.read(items.open_in, self.repo.key, event.head_sha)
        if known or not event.workflow_failed:
            return {listed.key: [news] for listed in known}
        # Reruns are for every open pull request, also one that we have not met.
        pulls = self.forge.pulls(self.repo)
        numbers = [p.number for p in await pulls.open_pulls() if p.head_sha == event.head_sha]
        return {self.repo.item_key(n): [await read_pull(pulls, n), news] for n in numbers}

    async def _order(self, number: int, commands: list[Command], origin: Origin) -> list[Input]:
        if not commands:
            return []
        said = Commands(self.sender.login, tuple(commands), origin, barred=await self._bar())
        # The head first: a command must not apply to one that has been replaced.
        return [await read_pull(self.forge.pulls(self.repo), number), said]

    async def _bar(self) -> str:
        """Why the sender's word does not count, if it does not."""
        try:
            if await self.forge.pulls(self.repo).can_write(self.sender.login):
                return ""
        except Refused as refusal:
            log.warning("cannot look up permissions", why=str(refusal))
            return f"kraftbot cannot tell whether you may command it, because {refusal}"
        return "Only people with write access to this repository can command kraftbot."

    async def _is_a_bot(self) -> bool:
        return self.sender.is_bot or self.sender.login == (await self.forge.identity()).login

    async def _display(self, number: int, thread: int | None) -> Display:
        display = await self.context.display(self.repo.item_key(number))
        if thread:
            is_known = bool(display.finding_in(thread))
        else:
            is_known = not self._stop_marker or self._stop_marker in display.comments
        if display.unsure and not is_known:
            # They may be answering a comment of ours that we have not yet written down.
            comments = await self.forge.api(self.repo).comments(number)
            display.learn(comments, (await self.forge.identity()).login)
        return display

    async def _setting(self, display: Display, thread: int | None) -> reading.Setting:
        item = self.item
        tag = display.finding_in(thread) if thread else None
        tracked = item.findings.get(tag) if item and tag else None
        return reading.Setting(
            handle=(await self.forge.identity()).handle,
            question=item.question if item else None,
            finding=tag,
            finding_is_open=bool(item and tracked and not is_settled(item, tracked)),
        )

    @property
    def _stop_marker(self) -> str:
        """Of the note that announces the item's stop, if there is one."""
        item = self.item
        if not (item and item.stop and item.stop.note):
            return ""
        return markers.of_note(item.created_at, item.stop.note)

    def _note_before(self, display: Display, comment: int) -> int | None:
        """The note of the item's stop, if comments' rising ids show that it came first."""
        stop, shown = self.item and self.item.stop, display.comments.get(self._stop_marker)
        return stop.note if stop and shown and shown.id < comment else None
