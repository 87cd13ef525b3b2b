"""The part of GitHub's API that kraftbot uses."""

from kraftbot.demo.github.rest import apps, ci, pulls

ROUTES = [*apps.routes, *pulls.routes, *ci.routes]
