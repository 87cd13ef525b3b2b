"""Whatever happens in whatever order, the engine keeps its promises."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from kraftbot.chain.nodes import GateNode
from kraftbot.chain.stages import measuring
from kraftbot.chain.tasks import always_commits, target_of
from kraftbot.conversation import notes, summary
from kraftbot.engine import inputs
from kraftbot.engine.effects import Push, RunStep
from kraftbot.engine.outcomes import Outcome
from tests.support.chains import forge, gate, node, sh
from tests.support.engine import AGENT, CHECK, DONE, FAILED, Driver, found, looped, ruling, said

LIMIT = 2
RECOVER = {"tasks": [sh("recover", "true")]}
SYNCED = [sh("mend", "true"), forge("sync", "sync")]
STEPS = [
    {"id": "make", "tasks": [sh("make", "true", commits=True)]},
    {
        "id": "test",
        "tasks": [sh("lint", "true", fix="fix"), sh("unit", "true", on_failure=RECOVER)],
    },
    {"id": "review", "tasks": [AGENT], "read_only": True},
]
CHAINS = [
    [looped(judge=True), gate()],
    [gate(), looped(judge=True), node("merge", forge("merge", "merge"))],
    [node("check", steps=STEPS, repair="true", judge="true", escalation=sh("help", "true"))],
    [looped(), node("plain", CHECK, on_failure=RECOVER), gate(auto_review=sh("review", "true"))],
    [
        looped(),
        gate(),
        node("ci", forge("ci", "ci"), repair=SYNCED, judge="true"),
        node("merge", forge("merge", "merge")),
    ],
]
VERDICTS = ("continue", "stop_needs_human", "stop_downgrade", "approve", "reject", "fixed")
SANDBOXED = [
    *[DONE] * 8,
    *[found(*messages) for messages in ("A", "B", "AB", "C")] * 2,
    *map(ruling, VERDICTS),
    FAILED,
    found("A", status="failed", severity="minor"),
    said("done_with_concerns", concerns="Unsure.", cost_usd=6),
    said("needs_context", question="Which?"),
    *(Outcome(status=status) for status in ("config_error", "capped_out", "rate_limited")),
]
ON_THE_FORGE = [
    DONE,
    DONE,
    FAILED,
    found("A", status="failed"),
    Outcome(status="waiting", why="CI"),
]
VERBS = [
    "start",
    "approve",
    "approve",
    "reject",
    "retry",
    "skip",
    "pause",
    "resume",
    "resume",
    "push",
]
A_PERSONS_FRESH_START = ("start", "reject", "retry", "steer")


class Watched(Driver):
    """Checks what can only be seen as it happens."""

    def __init__(self, *nodes, **keys):
        self.repairs, self.measured, self.approved, self.asked_to_push = {}, set(), set(), set()
        self.seen_events = self.seen_effects = 0
        super().__init__(*nodes, auto_push=False, **keys)

    def tell(self, news):
        job = self.item and self.item.job
        if (
            isinstance(news, inputs.StepFinished)
            and job
            and job.id == news.job
            and job.role == "measure"
        ):
            self.measured |= {
                (path, job.commit) for path, o in news.outcomes.items() if o.status != "waiting"
            }
        super().tell(news)
        for event in self.events[self.seen_events :]:
            self.see_event(event)
        for effect in self.effects[self.seen_effects :]:
            self.see_effect(effect)
        self.seen_events, self.seen_effects = len(self.events), len(self.effects)
        return self

    def see_event(self, event):
        node, kind = event["node_id"], event["type"]
        if kind == "reopened" or (kind == "command" and event["verb"] in A_PERSONS_FRESH_START):
            self.repairs.clear()
        elif (
            kind == "task_finished" and event["role"] == "escalation" and "done" in event["status"]
        ):
            self.repairs.pop(node, None)
        elif kind == "fix_cycle_started":
            self.repairs[node] = self.repairs.get(node, 0) + 1
            assert self.repairs[node] <= LIMIT
        elif kind == "fix_cycle_refunded":
            self.repairs[node] = max(0, self.repairs.get(node, 0) - 1)
        elif kind == "item_completed" and self.pull.state == "open":
            self.assert_gates_approved(event["head_sha"])

    def see_effect(self, effect):
        if isinstance(effect, RunStep) and target_of(effect.calls[0].task) == "mr.merge":
            assert effect.commit == self.item.head.sha
            self.assert_gates_approved(effect.commit)
        if isinstance(effect, RunStep):
            assert self.item.head.trusted or self.item.head.admitted
        if (
            isinstance(effect, Push)
            and effect.commit not in self.asked_to_push
            and not self.item.node.syncs()
        ):
            tasks = (
                p
                for stage in measuring(self.item.node)
                for p in stage.tasks
                if not always_commits(p.task)
            )
            assert all((placed.path, effect.commit) in self.measured for placed in tasks)

    def assert_gates_approved(self, head):
        if any(isinstance(each, GateNode) for each in self.rules.chain.nodes):
            assert head in self.approved


class AnyOrder(RuleBasedStateMachine):
    @initialize(
        chain=st.sampled_from(CHAINS),
        push=st.sampled_from(["auto", "auto", "ask"]),
        fork=st.sampled_from([None, None, "olga"]),
    )
    def open(self, chain, push, fork):
        rules = {"push": push, "default": {"attempts": LIMIT}, "rate_limit_retries": 1}
        self.run = Watched(*chain, rules=rules, pull={"fork_owner": fork})
        self.past_jobs, self.steers, self.pushes = [], [], 0

    @precondition(lambda self: self.run.item.job)
    @rule(data=st.data(), steps=st.integers(1, 6))
    def work(self, data, steps):
        for _ in range(steps):
            if isinstance(self.run.item.job, Push):
                self.end_push(refused=data.draw(st.integers(0, 5)) == 5)
            elif self.run.item.job:
                self.end_step(data)

    def end_push(self, refused):
        if refused:
            self.run.tell(inputs.PushRefused(self.run.item.job.id, "no"))
        else:
            self.run.land()

    def end_step(self, data):
        run, job = self.run, self.run.item.job
        self.past_jobs.append(job)
        pools = [ON_THE_FORGE if target_of(call.task) else SANDBOXED for call in job.calls]
        outcomes = [data.draw(st.sampled_from(pool)) for pool in pools]
        if target_of(job.calls[0].task) == "mr.sync":
            outcomes = [DONE]
        commit = job.commits and pools[0] is SANDBOXED and not data.draw(st.booleans())
        if (
            job.role == "gate_review"
            and outcomes[0].verdict == "approve"
            and run.item.head.trusted
            and not commit
        ):
            run.approved.add(job.commit)
        run.finish(*outcomes, commit=commit)
        if job.role != "fixer" and any(outcome.question for outcome in outcomes):
            remarks = [
                remark.text for record in run.item.nodes.values() for remark in record.remarks
            ]
            assert "Which?" in [run.item.question, *remarks] or run.item.pending_steers, (
                "the question is lost"
            )

    @precondition(lambda self: self.past_jobs)
    @rule(data=st.data())
    def stale_result(self, data):
        job, before = data.draw(st.sampled_from(self.past_jobs)), self.run.item
        outcomes = {call.path: found("Stale") for call in job.calls}
        self.run.tell(inputs.StepFinished(job.id, outcomes, self.run.new_commit()))
        assert self.run.item == before

    @rule(verb=st.sampled_from(VERBS))
    def command(self, verb):
        item = self.run.item
        if verb == "approve" and item.waiting_gate:
            self.run.approved.add(item.head.sha)
        if verb == "push":
            self.run.asked_to_push.add(item.tip)
        if self.run.command(verb, "Because.") is not None:
            assert self.run.item == item, "a refused command changed something"

    @rule()
    def steer(self):
        text = f"Steer {len(self.steers)}."
        if self.run.command("steer", text) is None:
            self.steers.append(text)

    @rule(bot=st.booleans())
    def push(self, bot):
        self.pushes += 1
        if not bot:
            self.run.repairs.clear()
        self.run.push(f"push {self.pushes}", bot=bot)

    @precondition(lambda self: self.run.item.findings)
    @rule(data=st.data())
    def dismiss(self, data):
        self.run.command("dismiss", data.draw(st.sampled_from(sorted(self.run.item.findings))))

    @rule(what=st.sampled_from(["time", "time", "ci", "ci", "draft", "state", "abandon"]))
    def something_else(self, what):
        run = self.run
        if what == "time":
            run.wait(700)
        elif what == "ci":
            run.tell(inputs.ForgeNews())
        elif what == "draft":
            run.change(draft=not run.pull.draft)
        elif what == "state":
            run.change(state="closed").change(state="open")
        else:
            run.command("abandon")
            run.command("start")

    @invariant()
    def it_runs_or_names_what_it_waits_for_or_has_ended(self):
        item = self.run.item
        assert item.job or item.reason or item.status == "completed"
        assert not item.wait or item.alarm == item.wait.until

    @invariant()
    def no_steer_is_lost(self):
        item = self.run.item
        assert set(self.steers) <= {steer.text for steer in item.steers}
        assert not (item.status == "completed" and item.pending_steers)

    @invariant()
    def the_check_passes_only_when_the_branch_has_everything(self):
        item = self.run.item
        if summary.check(item, None).state == "success":
            assert not item.unpushed
            self.run.assert_gates_approved(item.head.sha)

    def teardown(self):
        if run := getattr(self, "run", None):
            assert summary.render(run.item, (), 65_000)
            assert all(notes.render(run.item, note) for note in run.item.notes)


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=80, stateful_step_count=40)
