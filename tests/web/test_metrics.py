"""/metrics, and what it may not cost or say."""

import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from kraftbot.demo.github.actions import Job
from kraftbot.demo.github.records import Annotation
from tests.support.chains import LINT, MEND, gate, node, writes
from tests.web.visitor import visit

LOST = Annotation("The hosted runner lost communication with the server.")


async def test_metrics_follow_the_work_and_name_nothing_of_a_repository(bot):
    paid = f"{MEND}; {writes(cost_usd=0.5, usage={'output_tokens': 70})}"
    repo = await bot.repo(node("secretnode", LINT, repair=paid), gate(), name="acme/hushhush")
    pull = await repo.open_pull({"a.txt": "BAD\n"})
    await bot.settle()
    workflow = await pull.start_workflow()
    await workflow.finish(Job("test", "failure", annotations=[LOST]))
    await bot.settle()

    text = (await visit(f"{bot.url}/metrics")).text
    samples = {
        (sample.name.removeprefix("kraftbot_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {
        ("queue_depth", "work"): 0,
        ("items", "needs_human"): 1,
        ("stage_seconds_count", "prepare"): 1,
        ("stage_seconds_count", "measure"): 2,
        ("stage_seconds_count", "repair"): 1,
        ("stage_seconds_count", "fix_cycle"): 1,
        ("stage_seconds_count", "node"): 1,
        ("loop_outcomes_total", "repaired"): 1,
        ("loop_outcomes_total", "gate"): 1,
        ("spend_usd_total",): 0.5,
        ("tokens_total", "output"): 70,
        ("ci_reruns_total", "bot"): 1,
    }
    assert {name: samples.get(name) for name in expected} == expected
    assert 0 < samples["stage_seconds_sum", "repair"] < samples["stage_seconds_sum", "node"]
    assert samples["forge_quota_remaining", "github", str(repo.installation)] > 0
    assert not [name for name in ("acme", "hushhush", "secretnode", "lint") if name in text]


def test_what_an_idle_server_does_not_use_is_not_loaded():
    heavy = {"jinja2", "prometheus_client", "pathspec", "defusedxml"}
    script = f"import sys, kraftbot.web.app; print({heavy} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
