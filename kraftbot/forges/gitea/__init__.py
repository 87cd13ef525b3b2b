"""Gitea and Forgejo, as an ordinary account with an access token."""

from kraftbot.forges.gitea.forge import Gitea

__all__ = ["Gitea"]
