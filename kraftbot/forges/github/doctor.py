"""Holding a GitHub App against its manifest, and looking at how its deliveries fare."""

from collections.abc import AsyncIterator, Mapping, Sequence

from kraftbot.diagnosis import Diagnosis
from kraftbot.errors import Refused, Unauthorized, Unavailable
from kraftbot.forges.github import wire
from kraftbot.forges.github.addresses import Addresses
from kraftbot.forges.github.client import Client
from kraftbot.forges.github.credentials import AppKey
from kraftbot.forges.github.limits import Limits
from kraftbot.forges.github.manifest import load_manifest
from kraftbot.forges.github.setup import install_url, webhook_url
from kraftbot.forges.transport import Transport
from kraftbot.values import Value

_ACCESS = {"read": 1, "write": 2, "admin": 3}
_RECENT_DELIVERIES = 30
_WHERE = "in the App's settings, under Permissions & events"
_UNREACHED = "Check that the server and any tunnel or proxy run, and that the address reaches them."
_DELIVERY_MENDS = {
    401: "Give the App and KRAFT_GITHUB_WEBHOOK_SECRET the same webhook secret.",
    404: "The App's webhook address must lead to this server, and end in /webhooks/github.",
}


class _App(wire.App):
    html_url: str
    permissions: dict[str, str]
    events: tuple[str, ...]


class _Installation(wire.Installation):
    account: wire.User | None
    html_url: str
    permissions: dict[str, str]


class _Hook(Value):
    url: str = ""


async def examine(
    app_id: str, private_key: str, api_url: str, public_url: str | None
) -> AsyncIterator[Diagnosis]:
    client = Client(Transport(), Addresses(api_url), Limits(), AppKey(app_id, private_key))
    try:
        app = await client.get(_App, "/app")
        yield Diagnosis("ok", "GitHub App", f"{app.slug} accepts the key")
        yield _permissions(app)
        yield _events(app)
        yield _installations(app, await client.all(_Installation, "/app/installations"))
        yield _hook(await client.get(_Hook, "/app/hook/config"), public_url)
        yield _deliveries(await _recent(client))
    except (Refused, Unauthorized) as refusal:
        mend = (
            "KRAFT_GITHUB_APP_ID and KRAFT_GITHUB_PRIVATE_KEY_FILE must be of one App, "
            "and this machine's clock must be right."
        )
        yield Diagnosis("failure", "GitHub App", str(refusal), mend)
    except Unavailable as outage:
        mend = "Check KRAFT_GITHUB_API_URL, and this machine's way to it."
        yield Diagnosis("failure", "GitHub App", str(outage), mend)
    finally:
        await client.transport.close()


def _lacking(granted: Mapping[str, str]) -> str:
    needed = load_manifest()["default_permissions"].items()
    return ", ".join(
        f"{name}: {access}"
        for name, access in needed
        if _ACCESS.get(granted.get(name, ""), 0) < _ACCESS[access]
    )


def _permissions(app: _App) -> Diagnosis:
    if lacking := _lacking(app.permissions):
        return Diagnosis("failure", "permissions", f"lacks {lacking}", f"Grant that {_WHERE}.")
    if "workflows" in app.permissions:
        found = "the App may change workflows, which it never needs to"
        return Diagnosis("warning", "permissions", found, f"Withdraw that {_WHERE}.")
    return Diagnosis("ok", "permissions", "all that are needed")


def _events(app: _App) -> Diagnosis:
    if lacking := ", ".join(e for e in load_manifest()["default_events"] if e not in app.events):
        return Diagnosis("failure", "events", f"lacks {lacking}", f"Subscribe {_WHERE}.")
    return Diagnosis("ok", "events", "all that are needed")


def _installations(app: _App, installations: Sequence[_Installation]) -> Diagnosis:
    if not installations:
        mend = f"Install it: {install_url(app.html_url)}"
        return Diagnosis("failure", "installations", "the App is not installed anywhere", mend)
    for each in installations:
        account = wire.person(each.account).login
        if each.suspended_at:
            mend = f"Unsuspend it: {each.html_url}"
            return Diagnosis("failure", "installations", f"suspended on {account}", mend)
        # A permission that the App gains counts only once each account has accepted it.
        if (lacking := _lacking(each.permissions)) and not _lacking(app.permissions):
            found = f"{account} has not accepted {lacking}"
            return Diagnosis("failure", "installations", found, f"Accept it: {each.html_url}")
    accounts = ", ".join(wire.person(each.account).login for each in installations)
    return Diagnosis("ok", "installations", accounts)


def _hook(hook: _Hook, public_url: str | None) -> Diagnosis:
    expected = webhook_url(public_url or "")
    mend = f"In the App's settings, set the webhook's address to {webhook_url('KRAFT_PUBLIC_URL')}."
    if not hook.url:
        return Diagnosis("failure", "webhook", "the App has no webhook address", mend)
    # Only a warning, since deliveries may come by a relay.
    if not hook.url.endswith(expected):
        return Diagnosis("warning", "webhook", f"goes to {hook.url}, not to {expected}", mend)
    return Diagnosis("ok", "webhook", hook.url)


async def _recent(client: Client) -> list[wire.Delivery]:
    recent = []
    async for delivery in client.each(wire.Delivery, "/app/hook/deliveries"):
        recent.append(delivery)
        if len(recent) == _RECENT_DELIVERIES:
            break
    return recent


def _deliveries(newest_first: Sequence[wire.Delivery]) -> Diagnosis:
    if not newest_first:
        mend = "Open a pull request, and run this again."
        return Diagnosis("warning", "deliveries", "GitHub has sent none lately", mend)
    arrived = [200 <= each.status_code < 300 for each in newest_first]
    tally = f"{sum(arrived)} of the last {len(arrived)} arrived"
    if arrived[0]:
        return Diagnosis("ok", "deliveries", tally)
    status = newest_first[0].status_code
    found = f"the latest got {status or 'no answer'}; {tally}"
    return Diagnosis("failure", "deliveries", found, _DELIVERY_MENDS.get(status, _UNREACHED))
