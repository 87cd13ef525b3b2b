"""Run the benchmarks that are named, or all of them, and print a Markdown table."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator, Callable

from bench import cycles, deliveries, large, reactions, sizing, startup, waiting, wide
from bench.figures import HEADING, Row

BENCHMARKS: dict[str, Callable[[], AsyncIterator[Row]]] = {
    "cycle": cycles.in_bubblewrap,
    "docker": cycles.in_docker,
    "crowd": cycles.crowd,
    "deliveries": deliveries.measure,
    "startup": startup.measure,
    "large": large.measure,
    "reactions": reactions.latencies,
    "writes": reactions.writes,
    "waiting": waiting.measure,
    "wide": wide.measure,
    "sizing": sizing.measure,
}


async def run(names: list[str]) -> None:
    began, load = time.monotonic(), os.getloadavg()[0]
    print(HEADING, flush=True)
    for name in names:
        async for row in BENCHMARKS[name]():
            print(row, flush=True)
    took = time.monotonic() - began
    print(f"\n{took:.0f} s on {os.cpu_count()} cores. The load average was {load:.1f} before.")


if __name__ == "__main__":
    if not BENCHMARKS.keys() >= set(sys.argv[1:]):
        sys.exit(f"Usage: script/bench [{'|'.join(BENCHMARKS)}]...")
    asyncio.run(run(sys.argv[1:] or list(BENCHMARKS)))
