"""Now and then: catching up on what was missed, and deleting what is past its retention."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import chain, count, repeat

import structlog

from kraftbot.engine.pulls import Pull
from kraftbot.errors import Refused, Unavailable
from kraftbot.forges.protocol import Forge
from kraftbot.service.context import Context
from kraftbot.service.intake import Intake
from kraftbot.store import deliveries, items, leases, tallies
from kraftbot.store.blobs import pack_of
from webhooks import events

REDELIVER_EVERY = 300
COMPARE_EVERY = 3600
CLEAN_EVERY = 3600
# A delivery's record can appear some time after it was sent.
_OVERLAP_SECONDS = 600

Chore = Callable[[], Awaitable[None]]

log = structlog.get_logger()


def start(context: Context, intake: Intake, listening: asyncio.Event) -> list[asyncio.Task[None]]:
    async def once_listening(chore: Chore, pauses: Iterator[float]) -> None:
        await listening.wait()
        for pause in pauses:
            await asyncio.sleep(pause)
            await _until_done(chore)

    began = time.time()
    schedule: list[tuple[Chore, Iterator[float]]] = [
        # Again soon, for a delivery that was under way at the crash and not yet on record.
        (lambda: redeliver(context), chain([0, 5, 30], repeat(REDELIVER_EVERY))),
        # After the redeliveries, which know who pushed and so spare a needless "/kraft start".
        (lambda: _compare_in_turn(context, intake, began), chain([3], repeat(COMPARE_EVERY))),
        (lambda: clean(context, time.time()), chain([10], repeat(CLEAN_EVERY))),
    ]
    return [asyncio.create_task(once_listening(*each)) for each in schedule]


async def _until_done(chore: Chore) -> None:
    for tries in count():
        try:
            await chore()
        except (Unavailable, OSError) as outage:
            log.warning("upkeep delayed", why=str(outage))
            backoff = 2 ** min(tries, 5)
            await asyncio.sleep(getattr(outage, "retry_after", None) or backoff)
            continue
        except Exception:
            log.exception("upkeep failed")
        return


async def redeliver(context: Context) -> None:
    for name, forge in list(context.forges.items()):
        now, mark, first = time.time(), f"redelivered {name}", f"first served {name}"
        began = await context.db.read(tallies.read, first)
        if began is None:
            await context.db.write(tallies.write, first, now)
        else:
            since = await context.db.read(tallies.read, mark) or began
            await forge.redeliver(max(int(began), since - _OVERLAP_SECONDS))
        await context.db.write(tallies.write, mark, now)


async def _compare_in_turn(context: Context, intake: Intake, began: float) -> None:
    """It uses up the forge's rate limit, so one replica does it for all."""
    now, last = time.time(), await context.db.read(tallies.read, "compared") or 0
    if last < began or now - last >= COMPARE_EVERY:
        await compare(context, intake)
        await context.db.write(tallies.write, "compared", now)


async def compare(context: Context, intake: Intake) -> None:
    """Hold each known repository's open pull requests against its items."""
    outage = None
    for known in await context.db.read(items.repos):
        forge = context.forges.get(known.key.partition("-")[0])
        try:
            if forge:
                await _compare_repo(context, intake, forge, known)
        except Refused as refusal:
            log.info("repository cannot be read", repository=known.key, why=str(refusal))
        except Unavailable as error:
            outage = error
    if outage:
        raise outage


async def _compare_repo(
    context: Context, intake: Intake, forge: Forge, known: items.KnownRepo
) -> None:
    latest = await context.db.read(items.latest_in, known.key)
    if latest is None:
        return
    repo, now = latest.pull.repo, time.time()
    ours = {each.number: each for each in await context.db.read(items.open_in, known.key)}
    theirs = {pull.number: pull for pull in await forge.pulls(repo).open_pulls()}
    source, sender = events.Source(**repo.model_dump()), events.Sender(login="", is_bot=True)
    hints: list[events.Event] = [events.DefaultBranchPushed(repo=source, sender=sender)]
    for number in sorted(ours.keys() | theirs.keys()):
        pull, listed = theirs.get(number), ours.get(number)
        if pull is None or listed is None or _differs(pull, listed):
            # One that was there before we were is left alone until somebody touches it.
            is_new = pull is not None and pull.created_at >= int(known.first_seen)
            hints.append(
                events.PullChanged(
                    repo=source,
                    sender=sender,
                    number=number,
                    action="ready" if is_new else "other",
                    head_sha="",
                )
            )
    deliveries = (
        events.Delivery(id=f"catch-up {known.key} {now} {n}", event=e) for n, e in enumerate(hints)
    )
    await asyncio.gather(*map(intake.accept, deliveries))


def _differs(pull: Pull, listed: items.Listed) -> bool:
    return pull.head_sha != listed.head_sha or pull.updated_at > listed.pull_updated_at


async def clean(context: Context, now: float) -> None:
    db, retention = context.db, context.operator.policy.retention
    await db.write(deliveries.forget, now - retention.deliveries)
    await db.write(items.forget, now - retention.items)
    if db.is_shared:
        await db.write(leases.forget)

    workspaces = await context.workspaces.reconcile()
    repos = await db.read(items.repos)
    in_use = await db.read(items.in_use, now - retention.workspaces)
    busy = {key.rpartition("-")[0] for key in in_use}
    busy |= {repo.key for repo in repos if repo.last_active >= now - retention.mirrors}
    for name in set(workspaces) - in_use - {context.workspaces.base_name(key) for key in busy}:
        await context.workspaces.discard(name)
    for key in context.mirrors.on_disk():
        mirror = context.mirrors.of(key)
        await (mirror.tidy() if key in busy else mirror.delete())

    held = {pack_of(sha) for sha in await db.read(items.unpushed_commits)}
    for folder in ("logs", "results", "summaries", "baselines", "commits"):
        await context.blobs.expire(folder, now - retention.logs, keep=held.__contains__)
