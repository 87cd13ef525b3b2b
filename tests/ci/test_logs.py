import asyncio
import tracemalloc
from datetime import UTC, datetime

import pytest

from kraftbot.ci.classify import classify
from kraftbot.ci.logs import read_log
from kraftbot.forges.protocol import CiJob

NOON = datetime(2026, 1, 2, 12, tzinfo=UTC).timestamp()
EXIT = "##[error]Process completed with exit code 1."


def stamped(*lines):
    return "".join(f"2026-01-02T12:00:{at:010.7f}Z {text}\r\n" for at, text in lines).encode()


def a_job(start=None, end=None):
    times = None if start is None else (NOON + start, NOON + end)
    return CiJob(1, "test", "failure", step_times=times)


async def stream(*chunks):
    for chunk in chunks:
        yield chunk


LOG = b"\xef\xbb\xbf" + stamped(
    (0.1, "Current runner version: '2.320.0'"),
    (1.0, "##[group]Run ./optional"),
    (10.1, "optional output"),
    (10.2, EXIT),
    (10.3, "##[group]Run ./check"),
    (10.4, "check output ✖"),
    (15.0, "##[group]Run an inner part"),
    (20.5, "inner output"),
    (20.6, EXIT),
    (20.7, "##[group]Run ./upload"),
    (20.8, "upload output"),
    (30.0, "Post job cleanup."),
    (30.1, "cleanup output"),
)


def steps_in(excerpt):
    return [line.split()[0] for line in excerpt.splitlines() if " output" in line]


@pytest.mark.parametrize(
    ("job", "steps"),
    [
        pytest.param(a_job(10, 20), ["check", "inner"], id="neighbours-share-its-seconds"),
        pytest.param(a_job(1, 10), ["optional"], id="earlier-step"),
        pytest.param(a_job(), ["optional", "inner"], id="no-times"),
        pytest.param(a_job(500, 600), ["optional", "inner"], id="times-that-fit-nothing"),
    ],
)
async def test_only_the_failing_step_is_kept(job, steps):
    excerpt = await read_log(stream(LOG), job)
    assert steps_in(excerpt) == steps
    assert "2026" not in excerpt


async def test_a_step_that_fails_within_a_second():
    log = stamped(
        (5.1, "##[group]Run a"),
        (5.2, "a output"),
        (5.3, "##[group]Run b"),
        (5.4, "b output"),
        (5.5, EXIT),
        (5.6, "##[group]Run c"),
        (5.7, "c output"),
    )
    assert steps_in(await read_log(stream(log), a_job(5, 5))) == ["b"]


async def test_a_log_that_just_stops():
    log = LOG[: LOG.index(b"inner output")] + b"inner output"
    assert steps_in(await read_log(stream(log), a_job(10, 600))) == ["check", "inner"]


async def test_chunks_may_end_anywhere():
    bytewise = stream(*(bytes([byte]) for byte in LOG))
    assert await read_log(bytewise, a_job(10, 20)) == await read_log(stream(LOG), a_job(10, 20))


async def test_logs_that_are_absent_or_not_from_actions():
    assert await read_log(stream(), a_job(1, 2)) == ""
    assert await read_log(stream(b"plain \xff"), a_job(1, 2)) == "plain \ufffd\n"


async def test_a_failure_in_the_middle_of_a_long_step_survives():
    chatter = stamped((1, "a test passed, and said so at some length")) * 10_000
    shutdown = stamped((9, "##[error]The runner has received a shutdown signal."))
    red = stamped((2, "FAILED test_a"))
    clean = await read_log(stream(chatter, chatter, shutdown), a_job())
    failed = await read_log(stream(chatter, red, chatter, shutdown), a_job())
    assert classify(a_job(), clean).cause == "infrastructure"
    assert classify(a_job(), failed).evidence == "FAILED test_a"


@pytest.mark.parametrize(
    "unit", [b"x", stamped((1, "x" * 500)), stamped((1, "##[group]Run a"), (1, EXIT + "x" * 900))]
)
async def test_a_huge_log_takes_little_memory_and_shares_the_loop(unit):
    chunk = unit * (1_000_000 // len(unit))
    await read_log(stream(chunk), a_job())  # Loads the signs.
    tracemalloc.start()
    reading = asyncio.create_task(read_log(stream(*[chunk] * 8, b"the end"), a_job()))
    turns = 0
    while not reading.done():
        await asyncio.sleep(0)
        turns += 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert turns > 400
    assert len(reading.result()) < 200_000
    assert reading.result().endswith("the end\n")
