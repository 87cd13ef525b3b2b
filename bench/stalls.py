"""The longest that a server's event loop leaves a request waiting.

The asking is done by a process of its own, so that nothing in ours can pass for a stall.
"""

import contextlib
import http.client
import select
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

_EVERY_SECONDS = 0.005


@contextlib.contextmanager
def watching(url: str) -> Iterator[Callable[[], float]]:
    """Gives a function that tells the longest wait since it was last called."""
    argv = [sys.executable, "-m", "bench.stalls", url.removeprefix("http://")]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as asker:

        def longest() -> float:
            assert asker.stdin
            assert asker.stdout
            asker.stdin.write(b"\n")
            return float(asker.stdout.readline())

        yield longest


def _ask_until_hung_up_on(address: str) -> None:
    connection, longest = http.client.HTTPConnection(address), 0.0
    while True:
        began = time.perf_counter()
        # A 404 needs the event loop and nothing else.
        connection.request("GET", "/nothing")
        connection.getresponse().read()
        longest = max(longest, time.perf_counter() - began)
        if select.select([sys.stdin], [], [], _EVERY_SECONDS)[0]:
            if not sys.stdin.readline():
                return
            print(longest, flush=True)
            longest = 0


if __name__ == "__main__":
    _ask_until_hung_up_on(sys.argv[1])
