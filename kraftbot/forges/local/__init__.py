"""A local checkout in the place of a forge, for `kraftbot run`."""

from kraftbot.forges.local.checkout import Checkout, NotUsable
from kraftbot.forges.local.forge import LocalForge

__all__ = ["Checkout", "LocalForge", "NotUsable"]
