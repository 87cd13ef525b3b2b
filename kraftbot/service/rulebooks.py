"""Each repository's rules, read once for all the pull requests that start under them."""

from kraftbot.chain.loading import FOLDER, RULE_FILES, Rules, load_rules
from kraftbot.chain.operator import Operator
from kraftbot.forges.memory import Cache, Locks
from kraftbot.git.mirror import Mirror


class Rulebooks:
    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        self._known: Cache[str, Rules] = Cache(size=64)
        self._locks = Locks()

    async def at(self, mirror: Mirror, commit: str) -> Rules:
        """Raises `ConfigError`."""
        async with self._locks(commit):
            if (rules := self._known.get(commit)) is None:
                files = await mirror.files(commit, FOLDER, suffixes=RULE_FILES)
                rules = load_rules(files, self._operator)
                self._known.put(commit, rules)
            return rules
