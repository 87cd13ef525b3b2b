"""Getting a head, and the rules that it is to run by, into the mirror."""

from kraftbot.chain.errors import ConfigError
from kraftbot.chain.globs import matcher
from kraftbot.chain.loading import Rules
from kraftbot.chain.nodes import Filter
from kraftbot.chain.stages import every_task
from kraftbot.engine.effects import Prepare
from kraftbot.engine.inputs import Misconfigured, Prepared
from kraftbot.engine.item import Item
from kraftbot.engine.records import Plan
from kraftbot.errors import Refused, Unavailable
from kraftbot.git import diffs
from kraftbot.service.context import Context, Interrupted
from kraftbot.service.inbox import read_pull
from kraftbot.store.blobs import pack_of


async def prepare(context: Context, item: Item, job: Prepare) -> Prepared | Misconfigured:
    mirror, head = context.mirror(item), item.head.sha
    base, rules_sha = await _fetch(context, item)
    try:
        # From the default branch, or a pull request could change its own rules.
        rules = _suited(context, item, await context.rulebooks.at(mirror, rules_sha))
    except ConfigError as error:
        return Misconfigured(job.id, str(error))
    merge_base = await mirror.merge_base(base, head)
    if merge_base is None:
        raise Refused(f"the head shares no history with {item.pull.base_branch}")
    picky = [p for node in rules.chain.nodes for p in every_task(node) if p.task.paths]
    changed = await diffs.changed_paths(mirror, merge_base, head) if picky else []
    plan = Plan(
        rules=rules,
        rules_sha=rules_sha,
        merge_base=merge_base,
        unmatched=tuple({p.path: p for p in picky if not any(map(matcher(p.task.paths), changed))}),
    )
    own = [commit.sha for commit in item.pushed if not commit.merge_base]
    return Prepared(job.id, plan, tuple(await mirror.lost_from(head, own)))


def _suited(context: Context, item: Item, rules: Rules) -> Rules:
    if rules.shipped and not context.agents.available:
        rules = rules.but(chain=rules.chain.but(nodes=()))
    if context.forge(item).traits.hosted:
        return rules
    # Whoever runs a chain by hand wants it run, and its repairs go to a branch of their own.
    chain = rules.chain.but(when=Filter(), unless=Filter())
    return rules.but(chain=chain, policy=rules.policy.but(push="auto"))


async def _fetch(context: Context, item: Item) -> tuple[str, str]:
    """The commits of the base branch and the default branch."""
    pull, mirror = item.pull, context.mirror(item)
    pulls = context.forge(item).pulls(pull.repo)
    branches = [f"refs/heads/{name}" for name in (pull.base_branch, pull.default_branch)]
    try:
        remote = await pulls.remote(pull.clone_url)
        _, base, default = await mirror.fetch(remote, [pull.fetch_ref, *branches])
        if not await mirror.has(item.head.sha):
            raise Unavailable(f"{pull.fetch_ref} does not have {item.head.sha[:7]} yet")
    except Unavailable as outage:
        # The head may have moved on, or a branch or the repository may have a new name.
        raise Interrupted(outage, {item.key: [await read_pull(pulls, pull.number)]}) from None
    return base, default


async def restore(context: Context, item: Item) -> None:
    """Make sure that the mirror has the item's commits: it is only a cache."""
    mirror = context.mirror(item)
    if await mirror.has(item.tip):
        return
    await _fetch(context, item)
    for commit in item.unpushed:
        pack = await context.blobs.get(pack_of(commit.sha))
        if pack is None:
            raise Refused(f"the unpushed commit {commit.sha[:7]} is no longer kept")
        await mirror.unpack(pack)
