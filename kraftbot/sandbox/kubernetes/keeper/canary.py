"""A port that a task's pod must fail to reach before its command may run.

The NetworkPolicy lets it in, so all that stands in the way is the rule on what leaves the task's
own pod. Were it kept out too, a keeper's older rules could hide that the task has none yet.
"""

import asyncio

from kraftbot.sandbox.kubernetes.link import Link

PORT = 47130
"""Also in deploy/tasks.yaml."""


class Canary:
    def __init__(self, link: Link) -> None:
        link.offer(self.open_canary)

    async def open_canary(self) -> None:
        # Left unaccepted, connections would fill the backlog and then look blocked.
        self._server = await asyncio.start_server(lambda _, writer: writer.close(), port=PORT)
