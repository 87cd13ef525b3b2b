"""Tiny tools in shell that write real reports, and what became of their findings."""

from tests.support.chains import sh

# Flags each BAD line, and each `use` line of a file that has no `import`.
_LINT = r"""
git ls-files '*.txt' | xargs awk '
  FNR == 1 { imported = 0 }
  /^import/ { imported = 1 }
  /^use/ && !imported { print FILENAME ":" FNR ": undefined name"; bad = 1 }
  /BAD/ { print FILENAME ":" FNR ": " $0; bad = 1 }
  END { exit bad }'
"""
# Each file in t/ is a test: a shell script.
_UNIT = r"""
echo '<testsuite>'
for test in t/*; do
  echo "<testcase name=\"$test\">$(sh $test || echo '<failure message="no"/>')</testcase>"
done
echo '</testsuite>'
"""


def lint(before="", **keys):
    return sh("lint", before + _LINT, report={"format": "text"}, **keys)


def unit(before="", **keys):
    return sh("unit", before + _UNIT, report={"format": "junit"}, **keys)


def passes_on_run(number):
    return f"echo >> ~/runs; [ $(wc -l < ~/runs) -ge {number} ]"


async def labels(bot, pull):
    """The places of the latest measurement's findings, or else their first words, by label."""
    item = await bot.item(pull)
    found = [("own", finding) for finding in item.open_findings]
    found += [pair for task in item.record("check").tasks.values() for pair in task.examples]
    labelled = {}
    for label, finding in found:
        labelled.setdefault(label, []).append(finding.place or finding.message.split()[0])
    return labelled


async def side_runs(bot, pull):
    return [event["purpose"] for event in await bot.events(pull, "side_run")]


async def roles(bot, pull):
    return [event["role"] for event in await bot.events(pull, "task_started")]
