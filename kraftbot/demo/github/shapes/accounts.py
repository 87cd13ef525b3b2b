"""Users, apps and repositories."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kraftbot.demo.github.gitstore import NO_COMMIT
from kraftbot.demo.github.records import App, Json
from kraftbot.demo.github.shapes.basics import LONG_AGO, each, moment, node, times, urls

if TYPE_CHECKING:
    from kraftbot.demo.github.repository import Repository
    from kraftbot.demo.github.site import Site

_USER_URLS = (
    "avatar events followers following gists organizations received_events repos starred "
    "subscriptions"
)
_REPOSITORY_URLS = (
    "archive assignees blobs branches collaborators comments commits compare contents "
    "contributors deployments downloads events forks git git_commits git_refs git_tags hooks "
    "issue_comment issue_events issues keys labels languages merges milestones notifications "
    "pulls releases ssh stargazers statuses subscribers subscription svn tags teams trees"
)


def user(site: Site, login: str) -> Json:
    account = site.account(login)
    url = f"{site.api_url}/user/{account.id}"
    return {
        **node("User", account.id),
        "login": account.login,
        "type": account.type,
        "url": url,
        "html_url": f"{site.url}/{account.login}",
        "gravatar_id": "",
        "site_admin": False,
        **urls(url, _USER_URLS),
    }


def profile(site: Site, login: str) -> Json:
    return {
        **user(site, login),
        **each("bio blog company email hireable location name", None),
        **each("followers following public_gists public_repos", 0),
        **times(),
    }


def app(site: Site, app: App) -> Json:
    return {
        **node("App", app.id),
        **each("slug name", app.slug),
        **each("html_url external_url", f"{site.url}/apps/{app.slug}"),
        "owner": user(site, app.owner),
        "description": None,
        "permissions": dict(app.permissions),
        "events": list(app.events),
        **times(),
    }


def installation(site: Site, id: int) -> Json:
    account = user(site, site.installations[id])
    return {
        "id": id,
        "account": account,
        "app_id": site.app.id,
        "app_slug": site.app.slug,
        "target_id": account["id"],
        "target_type": account["type"],
        "repository_selection": "selected",
        "permissions": dict(site.app.permissions),
        "events": list(site.app.events),
        **urls(f"{site.api_url}/app/installations/{id}", "access_tokens html repositories"),
        **each("single_file_name suspended_by suspended_at", None),
        **times(),
    }


def api_url(repo: Repository) -> str:
    return f"{repo.site.api_url}/repos/{repo.name}"


def html_url(repo: Repository) -> str:
    return f"{repo.site.url}/{repo.name}"


def repository(repo: Repository) -> Json:
    return {
        **node("Repository", repo.id),
        "name": repo.name.partition("/")[2],
        "full_name": repo.name,
        "owner": user(repo.site, repo.owner),
        "private": repo.private,
        "visibility": "private" if repo.private else "public",
        "fork": repo.parent is not None,
        "default_branch": repo.default_branch,
        "url": api_url(repo),
        "html_url": html_url(repo),
        "clone_url": repo.clone_url,
        "topics": [],
        "pushed_at": moment(LONG_AGO),
        **urls(api_url(repo), _REPOSITORY_URLS),
        **each("description homepage language license mirror_url", None),
        **each("forks forks_count open_issues open_issues_count size", 0),
        **each("stargazers_count watchers watchers_count", 0),
        **each("has_discussions has_downloads has_issues has_pages has_projects has_wiki", False),
        **each("archived disabled", False),
        **times(),
    }


def push(repo: Repository, branch: str, before: str, after: str, by: str) -> Json:
    return {
        "ref": f"refs/heads/{branch}",
        "before": before,
        "after": after,
        "created": before == NO_COMMIT,
        "deleted": after == NO_COMMIT,
        "forced": False,
        "compare": f"{html_url(repo)}/compare/{before}...{after}",
        "commits": [],
        "pusher": {"name": by},
        **each("base_ref head_commit", None),
    }
