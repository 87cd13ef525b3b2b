"""The loopback ports by which an isolated task reaches the server."""

from kraftbot.sandbox.addresses import AllowList
from kraftbot.sandbox.gateway import proxy
from kraftbot.sandbox.mounts import ENDPOINT_PORT, PROXY_PORT
from kraftbot.sandbox.protocol import Command
from kraftbot.sandbox.serving import Serve, endpoint


def doors_of(command: Command, allowed: AllowList, refused: list[str]) -> dict[int, Serve]:
    doors = {}
    if command.network:
        doors[PROXY_PORT] = proxy(allowed, refused)
    if command.endpoint:
        doors[ENDPOINT_PORT] = endpoint(command.endpoint)
    return doors
