"""The worker that drains the queue, and the wiring around it."""
