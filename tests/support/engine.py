"""Driving the real transition by hand, with no I/O."""

import hashlib
import json

from kraftbot.chain.document import parse
from kraftbot.chain.loading import load_rules
from kraftbot.chain.operator import Operator, OperatorPolicy
from kraftbot.chain.validation import validate
from kraftbot.engine import inputs, instructions
from kraftbot.engine.effects import Prepare, Push, RunStep
from kraftbot.engine.item import Item
from kraftbot.engine.outcomes import Outcome
from kraftbot.engine.pulls import Person, Pull, Repo
from kraftbot.engine.records import Commit, Plan
from kraftbot.engine.result_file import read_outcome
from kraftbot.engine.transition import transition
from tests.support.chains import finding, kraft, node, sh

CHECK = sh("unit", "true")
AGENT = {"id": "read", "extends": "code_review"}


def looped(id="check", *tasks, judge=False, **keys):
    return node(id, *(tasks or [CHECK]), repair="true", judge=judge and "true", **keys)


def said(status="done", **result):
    """The outcome of a task that wrote this result file."""
    return read_outcome(json.dumps({"status": status, **result}).encode(), 0)


def found(*messages, status="done", **keys):
    return said(status, findings=[finding(message, "a.py", **keys) for message in messages])


def ruling(verdict, concerns="Because."):
    return said(verdict=verdict, concerns=concerns)


DONE, FAILED = said(), Outcome(status="failed", why="exited with 1")


def operator_of(text):
    written = parse("policy.yaml", text.encode())
    return Operator(validate(OperatorPolicy, written), written)


def rules_of(files, operator=""):
    encoded = {
        name: text.encode() if isinstance(text, str) else text for name, text in files.items()
    }
    return load_rules(encoded, operator_of(operator))


def sha(name):
    return hashlib.sha1(str(name).encode()).hexdigest()


class Driver:
    """Answers `Prepare` by itself, and `Push` too while `auto_push` is set."""

    def __init__(self, *nodes, operator="", unmatched=(), pull=None, auto_push=True, **chain):
        self.rules = rules_of(kraft(*nodes, **chain), operator)
        self.unmatched, self.auto_push, self.removed = unmatched, auto_push, ()
        self.item, self.events, self.effects = None, [], []
        self.now, self.usd_left_today, self._commits = 1_000.0, 50.0, 0
        self.pull = Pull(
            repo=Repo(forge="github", id=1, name="acme/shop"),
            number=1,
            author=Person(login="author"),
            clone_url="url",
            push_url="url",
            default_branch="main",
            base_branch="main",
            fetch_ref="refs/pull/1/head",
            head_sha=sha("first"),
            head_branch="change",
            updated_at=self.now,
        ).but(**(pull or {}))
        self.tell(inputs.PullSeen(self.pull, self.now))

    def tell(self, news):
        before = self.item and self.item.model_dump_json()
        moved = transition(self.item, news, inputs.World(self.now, self.usd_left_today))
        assert before == (self.item and self.item.model_dump_json()), "the transition is pure"
        # As the store would hand it back.
        self.item = Item.model_validate_json(moved.item.model_dump_json())
        self.events += [event.flat() for event in moved.events]
        self.effects += moved.effects
        job = self.item.job
        if isinstance(job, Prepare):
            plan = Plan(
                rules=self.rules,
                rules_sha=sha("main"),
                merge_base=sha("base"),
                unmatched=self.unmatched,
            )
            self.tell(inputs.Prepared(job.id, plan, self.removed))
        elif isinstance(job, Push) and self.auto_push:
            self.land()
        return self

    def land(self):
        job = self.item.job
        assert job.lease == self.pull.head_sha
        self.pull = self.pull.but(head_sha=job.commit, updated_at=self.now)
        return self.tell(inputs.Pushed(job.id))

    def new_commit(self, paths=("a.py",)):
        self._commits += 1
        return Commit(sha=sha(self._commits), subject="Fix", paths=paths)

    def finish(self, *outcomes, commit=False, **step):
        """End the running step, with an outcome for each of its tasks."""
        job = self.item.job
        assert isinstance(job, RunStep), f"nothing runs: {self.item.status}, {self.item.reason}"
        assert job.commits or not commit
        by_path = dict(zip(self.running, outcomes or [DONE] * len(job.calls), strict=True))
        made = self.new_commit() if commit is True else commit or None
        return self.tell(inputs.StepFinished(job.id, by_path, made, **step))

    def play(self, *outcomes):
        """End one step after another. Those that may commit do."""
        for outcome in outcomes:
            self.finish(outcome, commit=self.item.job.commits and outcome.succeeded)
        return self

    def command(self, verb, text="", finding=None, origin=None):
        """Returns the refusal, if there was one."""
        mark = len(self.events)
        self.tell(inputs.Commands("maya", (inputs.Command(verb, text, finding),), origin))
        return next((e["why"] for e in self.events[mark:] if e["type"] == "command_refused"), None)

    def change(self, **changes):
        self.pull = self.pull.but(**changes, updated_at=self.now)
        return self.tell(inputs.PullSeen(self.pull, self.now))

    def push(self, name, *, bot=False, can_write=False):
        self.now += 1
        before, by = self.pull.head_sha, Person(login="someone", is_bot=bot)
        self.pull = self.pull.but(head_sha=sha(name), updated_at=self.now)
        arrival = inputs.Arrival(sha(name), by, can_write, self.now, before)
        return self.tell(inputs.PullSeen(self.pull, self.now, arrival))

    def wait(self, seconds):
        self.now += seconds
        return self.tell(inputs.Tick())

    @property
    def running(self):
        job = self.item.job
        return [call.path for call in job.calls] if isinstance(job, RunStep) else []

    @property
    def role(self):
        return self.item.job.role if self.running else None

    @property
    def state(self):
        return self.item.status, self.item.reason

    @property
    def order(self):
        return " ".join(event["role"][0].upper() for event in self.of("task_started"))

    @property
    def instruction(self):
        previous = instructions.PreviousFiles("/in/result.json", "/in/summary.md")
        has_previous = instructions.previous_attempt(self.item)
        return instructions.instruction(
            self.item, self.role, previous if has_previous else instructions.PreviousFiles()
        )

    def of(self, type):
        return [event for event in self.events if event["type"] == type]

    def tag(self, message):
        return next(
            tag for tag, each in self.item.findings.items() if each.finding.message == message
        )
