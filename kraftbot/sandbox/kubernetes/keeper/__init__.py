"""What runs in a keeper's pod, and the few facts that the server shares with it."""

from pathlib import Path

VOLUME = Path("/volume")
TOOLS, CACHES = "tools", "caches"
"""Folders of the volume."""
ALIVE = Path("/tmp/alive")
START_SECONDS = 600
"""For a pod to find room, attach its volume and pull its image."""
