"""The App itself: its settings, installations, tokens and deliveries."""

import secrets
import time

from kraftbot.demo.github import auth, shapes
from kraftbot.demo.github.deliveries import Attempt
from kraftbot.demo.github.records import Json, Rejected, Token
from kraftbot.demo.github.rest.routing import Call, Routes, first, found

routes = Routes()


@routes.on("GET /app", "jwt")
async def get_app(call: Call) -> Json:
    count = len(call.site.installations)
    return shapes.app(call.site, call.site.app) | {"installations_count": count}


@routes.on("POST /app-manifests/{code}/conversions", "anyone", 201)
async def convert_manifest(call: Call) -> Json:
    site = call.site
    site.app.owner, manifest = found(site.manifests.pop(call.text("code"), None))
    site.configure(manifest)
    site.deliveries.url = manifest.get("hook_attributes", {}).get("url")
    return shapes.app(site, site.app) | {
        "client_id": f"Iv1.{site.app.id}",
        "client_secret": secrets.token_hex(20),
        "webhook_secret": site.deliveries.secret,
        "pem": auth.private_key(),
    }


@routes.on("GET /app/hook/config", "jwt")
async def get_hook(call: Call) -> Json:
    hook = call.site.deliveries
    return {"url": hook.url or "", "content_type": hook.content_type, "secret": "********"}


@routes.on("GET /app/hook/deliveries", "jwt")
async def list_deliveries(call: Call) -> list[Json]:
    history = call.site.deliveries.history
    end = int(call.query.get("cursor", len(history)))
    start = max(end - call.page_size, 0)
    if start:
        call.link_next(cursor=start)
    return [_attempt(attempt) for attempt in reversed(history[start:end])]


def _attempt(attempt: Attempt) -> Json:
    payload = attempt.delivery.payload
    failure = f"Invalid HTTP Response: {attempt.status}" if attempt.status else "timed out"
    return {
        "id": attempt.id,
        "guid": attempt.delivery.guid,
        "delivered_at": shapes.moment(attempt.at),
        "redelivery": attempt.redelivery,
        "duration": 0.01,
        "status": "OK" if 200 <= attempt.status < 300 else failure,
        "status_code": attempt.status,
        "event": attempt.delivery.event,
        "action": payload.get("action"),
        "installation_id": payload["installation"]["id"],
        "repository_id": payload["repository"]["id"],
    }


@routes.on("POST /app/hook/deliveries/{id}/attempts", "jwt", 202)
async def redeliver(call: Call) -> Json:
    deliveries, wanted = call.site.deliveries, call.number("id")
    deliveries.redeliver(first(one.delivery for one in deliveries.history if one.id == wanted))
    return {}


@routes.on("GET /app/installations", "jwt")
async def list_installations(call: Call) -> list[Json]:
    return [shapes.installation(call.site, id) for id in call.page(list(call.site.installations))]


@routes.on("POST /app/installations/{id}/access_tokens", "jwt", 201)
async def create_token(call: Call) -> Json:
    site, installation = call.site, call.number("id")
    found(site.installations.get(installation))
    repositories = call.body.get("repository_ids")
    installed = {repo.id for repo in site.repos.values() if repo.installation == installation}
    if not installed.issuperset(repositories or ()):
        raise Rejected(
            422,
            "There is at least one repository that does not exist "
            "or is not accessible to the parent installation.",
        )
    permissions = {"metadata": "read", **call.body.get("permissions", site.app.permissions)}
    if not all(auth.grants(site.app.permissions, f"{k}={v}") for k, v in permissions.items()):
        raise Rejected(422, "The permissions requested are not granted to this installation.")
    secret = f"ghs_{site.app.id}_{secrets.token_hex(24)}.{secrets.token_hex(24)}"
    expires_at = time.time() + site.token_lifetime
    site.tokens[secret] = Token(installation, repositories, permissions, expires_at)
    return {"token": secret, "expires_at": shapes.moment(expires_at), "permissions": permissions}


@routes.on("GET /installation/repositories", "token")
async def list_repositories(call: Call) -> Json:
    repos = [repo for repo in call.site.repos.values() if auth.reaches(found(call.token), repo)]
    listed = [shapes.repository(repo) for repo in call.page(repos)]
    return {"total_count": len(repos), "repositories": listed}


@routes.on("GET /users/{login}", "anyone")
async def get_user(call: Call) -> Json:
    if call.site.api_prefix and call.token is None:
        raise Rejected(401, "Must authenticate to access this API.")
    return shapes.profile(call.site, found(call.site.find_account(call.text("login"))).login)
