"""GitHub and GitHub Enterprise Server, as a GitHub App."""

from kraftbot.forges.github.forge import GitHub

__all__ = ["GitHub"]
