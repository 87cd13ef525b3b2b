"""Making the pull request show the item, with the fewest writes. Running twice changes nothing."""

import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

import structlog

from kraftbot.conversation import findings, markers, notes, offers, placement, summary
from kraftbot.conversation import markdown as md
from kraftbot.conversation.display import EVERY_HEAD, REFUSED, Display, Shown, digest
from kraftbot.engine.effects import Prepare
from kraftbot.engine.item import Item
from kraftbot.engine.records import Note, Offer, Tracked
from kraftbot.errors import NotFound, Refused
from kraftbot.forges.protocol import Comment, Identity, Inline, RepoApi, Traits
from kraftbot.git.mirror import Mirror

# More than this in one review is unreadable, and trips GitHub's abuse limits.
MOST_INLINE = 30
_HOW_TO_ANSWER = "A maintainer's reply in a thread steers the repair."

log = structlog.get_logger()


@dataclass
class Reconciler:
    item: Item
    api: RepoApi
    identity: Identity
    traits: Traits
    mirror: Mirror
    restore: Callable[[], Awaitable[None]]
    """Bring the item's commits back, if the mirror is a new one."""
    display: Display
    save: Callable[[str], Awaitable[None]]
    url: str | None = None
    shares_head: bool = False
    """With another open pull request, which has not passed."""

    async def run(self) -> None:
        before = self.display.model_dump_json()
        if self.display.unsure:
            self.display.check = ""
        refusal = await self._show_comments()
        # Last, so that a check which has passed or stopped has its reasons there already.
        await self._show_check()
        wrote, self.display.unsure = self.display.unsure, bool(refusal)
        if wrote or self.display.model_dump_json() != before:
            await self.save(self.display.model_dump_json())
        if refusal:
            raise refusal

    async def _about_to_write(self) -> None:
        """If we die from here on, or an answer is lost, the next run looks before it writes."""
        self.display.unsure = True
        await self.save(self.display.model_dump_json())

    async def _show_comments(self) -> Refused | None:
        """A locked conversation refuses every comment, and the check must not suffer for it."""
        if not (self.item.notes or self.display.comments or summary.is_worth_posting(self.item)):
            return None
        try:
            if self.display.unsure or not self.display.comments:
                await self._rediscover()
            await self._open_threads()
            await self._update_threads()
            await self._show_summary()
            for note in self.item.notes:
                await self._post_note(note)
            await self._mark_notes_that_are_over()
        except Refused as refusal:
            return refusal
        return None

    @property
    def _number(self) -> int:
        return self.item.pull.number

    async def _rediscover(self) -> None:
        self._learn(await self.api.comments(self._number))
        for tag, tracked in self.item.findings.items():
            if tracked.came_back and (shown := self.display.comments.get(markers.of_finding(tag))):
                shown.resolved = None

    def _learn(self, comments: Sequence[Comment]) -> None:
        self.display.learn(comments, self.identity.login)

    def _needs_thread(self, tracked: Tracked) -> bool:
        tag = tracked.finding.tag
        given_up = self.display.unplaced.get(tag) in (tracked.head, EVERY_HEAD)
        is_shown = tracked.finding.has_thread or markers.of_finding(tag) in self.display.comments
        return not (given_up or is_shown or tracked.dismissed_by)

    async def _open_threads(self) -> None:
        fresh = findings.gravest_first(filter(self._needs_thread, self.item.findings.values()))
        if fresh:
            await self.restore()
            if not await self.mirror.has(self.item.tip):
                return
        anchors = await placement.anchors(self.mirror, fresh)
        by_commit: defaultdict[str, list[Inline]] = defaultdict(list)
        unplaced = {}
        for tracked in fresh:
            tag = tracked.finding.tag
            anchor = anchors.get(tag)
            if anchor and len(by_commit[anchor.commit]) < MOST_INLINE:
                body = markers.marked(
                    markers.of_finding(tag), findings.thread_body(self.item, tracked)
                )
                by_commit[anchor.commit].append(Inline(anchor.path, anchor.line, body))
            else:
                unplaced[tag] = EVERY_HEAD if anchor else tracked.head
        self.display.unplaced |= unplaced
        await self._post_findings(by_commit, len(unplaced))
        self.display.unplaced |= {t.finding.tag: t.head for t in fresh if self._needs_thread(t)}

    async def _post_findings(self, by_commit: dict[str, list[Inline]], elsewhere: int) -> None:
        for commit, comments in by_commit.items():
            found = f"{md.counted(len(comments), 'finding')} on {commit}."
            more = f" The summary has {elsewhere:,} more." if elsewhere else ""
            await self._review(commit, f"{found}{more} {_HOW_TO_ANSWER}", comments)

    async def _review(self, commit: str, body: str, comments: Sequence[Inline]) -> None:
        await self._about_to_write()
        try:
            review = await self.api.review(self._number, commit, body, comments)
        except Refused as refusal:
            log.warning("review refused; posting its comments one by one", why=str(refusal))
            await self._post_singly(commit, comments)
        else:
            self._learn(await self.api.review_comments(self._number, review))

    async def _post_singly(self, commit: str, comments: Sequence[Inline]) -> None:
        """One refused comment must not cost the others."""
        self._learn(await self.api.comments(self._number))
        for comment in comments:
            marker = markers.read(comment.body)
            if marker and marker not in self.display.comments:
                with contextlib.suppress(Refused):
                    id = await self.api.inline_comment(self._number, commit, comment)
                    self.display.comments[marker] = Shown(id=id, digest=digest(comment.body))

    async def _update_threads(self) -> None:
        to_toggle: dict[bool, list[Shown]] = {True: [], False: []}
        for tag, tracked in self.item.findings.items():
            marker = markers.of_finding(tag)
            if not (shown := self.display.comments.get(marker)):
                continue
            body = markers.marked(marker, findings.thread_body(self.item, tracked))
            if not await self._edit(marker, body, inline=True):
                # Someone deleted the thread, and would not thank us for another.
                self.display.unplaced[tag] = EVERY_HEAD
            elif shown.resolved != (settled := findings.is_settled(self.item, tracked)):
                to_toggle[settled].append(shown)
        for resolved, threads in to_toggle.items():
            if threads:
                await self._about_to_write()
                await self.api.set_resolved(self._number, [each.id for each in threads], resolved)
            for each in threads:
                each.resolved = resolved

    async def _edit(self, marker: str, body: str, *, inline: bool = False) -> bool:
        """Whether the comment is still there."""
        shown = self.display.comments[marker]
        if shown.digest != digest(body):
            await self._about_to_write()
            try:
                await self.api.edit_comment(shown.id, body, inline=inline)
            except NotFound:
                del self.display.comments[marker]
                return False
            shown.digest = digest(body)
        return True

    async def _show_summary(self) -> None:
        exists = markers.SUMMARY in self.display.comments
        if not (exists or summary.is_worth_posting(self.item)):
            return
        threaded = {tag for tag in map(markers.tag_in, self.display.comments) if tag}
        threaded |= {tag for tag, each in self.item.findings.items() if each.finding.has_thread}
        body = self._marked(
            markers.SUMMARY, summary.render(self.item, threaded, self.traits.body_limit)
        )
        if not (exists and await self._edit(markers.SUMMARY, body)):
            await self._post(markers.SUMMARY, body)

    async def _post(self, marker: str, body: str, thread: int | None = None) -> None:
        await self._about_to_write()
        if thread is None:
            id = await self.api.comment(self._number, body)
        else:
            try:
                id = await self.api.reply(self._number, thread, body)
            except Refused:
                id = REFUSED
        self.display.comments[marker] = Shown(id=id, digest=digest(body))

    async def _post_note(self, note: Note) -> None:
        marker = markers.of_note(self.item.created_at, note.id)
        if marker in self.display.comments:
            return
        body = notes.render(self.item, note)
        if note.offer:
            offered = await self._offer(note.offer, marker, self.traits.body_limit - len(body))
            body = notes.render(self.item, note, offered)
        await self._post(marker, self._marked(marker, body), note.thread)

    async def _mark_notes_that_are_over(self) -> None:
        # Until the rules are read, nobody knows whether the same stop is about to come again.
        if isinstance(self.item.job, Prepare):
            return
        changed, retired = {}, []
        for note in (note for note in self.item.notes if note.stop):
            marker = markers.of_note(self.item.created_at, note.id)
            shown = self.display.comments[marker]
            if shown.resolved != (is_over := notes.is_over(self.item, note)):
                changed[shown.id] = shown, is_over
                retired += self.display.suggestions_of(marker) if is_over else []
        if retired:
            await self.api.set_resolved(self._number, retired, True)
        # The note's own words are read back, since what they were made from has changed.
        for comment in await self.api.comments(self._number) if changed else ():
            if comment.id in changed and comment.thread is None:
                body = comment.body.removesuffix(notes.OVER) + notes.OVER * changed[comment.id][1]
                if body != comment.body:
                    await self._about_to_write()
                    await self.api.edit_comment(comment.id, body)
        for shown, is_over in changed.values():
            shown.resolved = is_over

    def _marked(self, marker: str, body: str) -> str:
        return md.fitted(markers.marked(marker, body), self.traits.body_limit)

    async def _offer(self, offer: Offer, marker: str, room: int) -> str:
        await self.restore()
        if not await self.mirror.has(offer.commits[-1].sha):
            return ""
        parts = offers.Split()
        if (
            offer.standing != "unproven"
            and self.traits.suggestions
            and offer.head == self.item.head.sha
        ):
            parts = await self._suggest(offer, marker)
        return await offers.render(self.mirror, offer, parts, self.item.name, room)

    async def _suggest(self, offer: Offer, marker: str) -> offers.Split:
        parts = await offers.split(self.mirror, offer)
        marked = {f"{marker}:{index}": each for index, each in enumerate(parts.suggestions)}
        missing = [
            replace(each, body=markers.marked(name, each.body))
            for name, each in marked.items()
            if name not in self.display.comments
        ]
        if missing:
            await self._review(offer.head, offers.standing(offer), missing)
        # With a part of it refused, only the whole patch is sure to give the repaired tree.
        return parts if marked.keys() <= self.display.comments.keys() else offers.Split()

    async def _show_check(self) -> None:
        display, head = self.display, self.item.head.sha
        check = summary.check(self.item, self.url, shares_head=self.shares_head)
        wanted = digest(repr((head, check)))
        if check is None or wanted == display.check:
            return
        if display.pending_on and display.pending_on != head:
            # It would otherwise seem to be running for ever. The commit itself may be gone.
            with contextlib.suppress(Refused):
                await self.api.set_check(self._number, display.pending_on, summary.SUPERSEDED)
        display.pending_on = head
        await self._about_to_write()
        await self.api.set_check(self._number, head, check)
        display.check = wanted
        display.pending_on = head if check.state in ("queued", "running") else None
