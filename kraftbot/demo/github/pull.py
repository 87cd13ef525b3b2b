"""A pull request, and what people do to it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kraftbot.demo.github import lines, shapes
from kraftbot.demo.github.conversation import Conversation
from kraftbot.demo.github.gitstore import Commit, Files
from kraftbot.demo.github.records import MAINTAINER, CheckRun, Rejected, Thread, invalid

if TYPE_CHECKING:
    from kraftbot.demo.github.actions import WorkflowRun
    from kraftbot.demo.github.repository import Repository


class PullRequest(Conversation):
    def __init__(
        self, repo: Repository, number: int, source: Repository, branch: str, base: str, author: str
    ) -> None:
        super().__init__(repo, number, base)
        self.source, self.branch, self.author = source, branch, author
        self.title = ""
        self.body: str | None = None
        self.labels: list[str] = []
        self.state = "open"
        self.draft = False
        self.maintainer_can_modify = False
        self.merge_commit: str | None = None
        self.created_at = self.updated_at = time.time()

    def __repr__(self) -> str:
        return f"<PullRequest {self.repo.name}#{self.number}>"

    @property
    def merged(self) -> bool:
        return self.merge_commit is not None

    @property
    def check_runs(self) -> list[CheckRun]:
        """The bot's, on the head, oldest first."""
        runs = self.repo.ci.checks_on(self.head)
        ours = (run for run in runs if run.app is self.site.app)
        return [run for run in ours if run.external_id in ("", str(self.number))]

    @property
    def check(self) -> CheckRun | None:
        """The one that people see."""
        return next(reversed(self.check_runs), None)

    @property
    def check_state(self) -> str | None:
        return self.check.state if self.check else None

    async def read(self, path: str) -> bytes | None:
        return await self.repo.read(path, self.head)

    async def commits(self) -> list[Commit]:
        """Those that the base lacks, oldest first."""
        return await self.repo.git.log(self.head, f"^{self.base_sha}")

    async def push(
        self,
        files: Files,
        message: str = "Change files",
        *,
        onto: str | None = None,
        by: str | None = None,
    ) -> str:
        """Add a commit, or with `onto` force-push one that has that parent."""
        by = by or self.author
        return await self.source.commit(files, message, branch=self.branch, onto=onto, by=by)

    async def force_push(self, to: str, *, by: str | None = None) -> None:
        await self.source.force_push(self.branch, to, by=by or self.author)

    async def edit_base(self, base: str, *, by: str | None = None) -> None:
        was = {"ref": {"from": self.base}, "sha": {"from": self.base_sha}}
        self.base = base
        self.announce("edited", by, changes={"base": was})

    async def label(self, name: str, *, by: str = MAINTAINER) -> None:
        self.labels.append(name)
        self.announce("labeled", by, label=shapes.label(self.repo, name))

    async def unlabel(self, name: str, *, by: str = MAINTAINER) -> None:
        self.labels.remove(name)
        self.announce("unlabeled", by, label=shapes.label(self.repo, name))

    async def ready(self, *, by: str | None = None) -> None:
        self.draft = False
        self.announce("ready_for_review", by)

    async def convert_to_draft(self, *, by: str | None = None) -> None:
        self.draft = True
        self.announce("converted_to_draft", by)

    async def close(self, *, by: str | None = None) -> None:
        self.state = "closed"
        self.announce("closed", by)

    async def reopen(self, *, by: str | None = None) -> None:
        async with self.source.lock:
            if self.merged or self.branch not in self.source.branches:
                raise invalid("state cannot be changed")
            await self.track_branch()
            self.state = "open"
        self.announce("reopened", by)

    async def merge(
        self, method: str = "merge", *, sha: str | None = None, by: str = MAINTAINER
    ) -> str:
        """Merge under the base's protection. A rebase lands as one commit, like a squash."""
        async with self.repo.lock:
            if self.state != "open" or self.draft:
                raise Rejected(405, "Pull Request is not mergeable")
            if sha not in (None, self.head):
                raise Rejected(409, "Head branch was modified. Review and try the merge again.")
            self._check_protection()
            message, account = f"{self.title} (#{self.number})", self.site.account(by)
            merged = await self.repo.git.merge(
                self.base_sha, self.head, message, account, squash=method != "merge"
            )
            await self.repo.move(self.base, merged, by)
            self.merge_commit = merged
            await self.close(by=by)
        return merged

    async def apply_suggestions(
        self, threads: Sequence[Thread] | None = None, *, by: str | None = None
    ) -> str:
        """Commit these suggestions, or all that are open, as one batch, which resolves them."""
        threads = self.suggestions if threads is None else threads
        if not threads:
            raise invalid("There is no suggestion to apply")
        files = {
            path: lines.apply_suggestions(
                await self.read(path) or b"", [thread for thread in threads if thread.path == path]
            )
            for path in {thread.path for thread in threads}
        }
        sha = await self.push(files, "Apply suggestions from code review", by=by)
        for thread in threads:
            await self.resolve(thread, by=by or self.author)
        return sha

    async def press(self, button: str, *, by: str = MAINTAINER) -> None:
        """Press the check's button that has this identifier."""
        if self.check is None or button not in self.check.buttons:
            raise invalid(f"The check shows no button {button!r}")
        pressed = {"identifier": button}
        self.repo.ci.announce(self.check, "requested_action", by, requested_action=pressed)

    async def press_rerun(self, *, suite: bool = False, by: str = MAINTAINER) -> None:
        """Press the check's Re-run, or with `suite` "Re-run all checks"."""
        if self.check is None or self.check.conclusion is None:
            raise invalid("Only a completed check can be re-run")
        if suite:
            payload = shapes.check_suite(self.repo, self.check)
            self.repo.emit("check_suite", by, {"action": "rerequested", "check_suite": payload})
        else:
            self.repo.ci.announce(self.check, "rerequested", by)

    async def start_workflow(self, name: str = "CI", *, event: str = "pull_request") -> WorkflowRun:
        return await self.repo.ci.start_workflow(self.head, name, event=event)

    async def track_branch(self) -> None:
        head = self.source.branches[self.branch]
        await self.repo.git.set_ref(f"refs/pull/{self.number}/head", head)
        await self.move_head(head)

    def announce(self, action: str, by: str | None, **details: Any) -> None:
        self.updated_at = time.time()
        payload = {"action": action, "number": self.number, "pull_request": shapes.pull(self)}
        self.repo.emit("pull_request", by or self.author, payload | details)

    def _check_protection(self) -> None:
        rules = self.repo.protections.get(self.base)
        if rules is None:
            return
        for name in rules.checks:
            if not self.repo.ci.has_passed(self.head, name):
                raise Rejected(405, f'Required status check "{name}" is expected.')
        verdicts = {
            review.author: review.state
            for review in self.reviews
            if review.state != "COMMENTED"
            and self.repo.role(review.author) in ("write", "maintain", "admin")
        }
        if list(verdicts.values()).count("APPROVED") < rules.approvals:
            needed = f"At least {rules.approvals} approving review is required"
            raise Rejected(405, f"{needed} by reviewers with write access.")
