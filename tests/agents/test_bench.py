import asyncio
import json
import sys
from pathlib import Path

import pytest
import yaml

from tests.agents.model import by_role
from tests.agents.rig import toy
from tests.support.chains import finding, writes

BENCH = Path(__file__).parents[2] / "bench"
CASES = yaml.safe_load((BENCH / "review-cases.yaml").read_text())


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_seeded_defect_breaks_what_the_clean_change_keeps(case):
    def check(code):
        names = {}
        exec(case["before"] + code, names)
        exec(case["proof"], names)

    assert case["adds"].count(case["right"]) == 1
    check(case["adds"])
    with pytest.raises(AssertionError):
        check(case["adds"].replace(case["right"], case["wrong"]))


@pytest.mark.heavy
async def test_a_reviewer_that_always_objects_finds_the_defect_and_raises_a_false_alarm(
    model, give_key, tmp_path, monkeypatch
):
    case = CASES["last-page"]
    line = (case["before"] + "\n\n" + case["adds"]).partition(case["right"])[0].count("\n") + 1
    model.script = by_role(review=writes(findings=[finding("Wrong", case["file"], line)]))
    give_key("ANTHROPIC")
    monkeypatch.setenv("KRAFT_HOME", str(tmp_path))
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(toy()))

    argv = (sys.executable, BENCH / "review", "--json", "last-page")
    bench = await asyncio.create_subprocess_exec(*argv, stdout=asyncio.subprocess.PIPE)
    score = json.loads((await bench.communicate())[0])

    assert (score["found"], score["false_alarms"], score["errors"]) == (1, 1, 0)
    assert not any(case["proof"] in prompt for prompt in model.prompts("review"))
