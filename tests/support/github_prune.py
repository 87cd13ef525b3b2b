"""Cut GitHub's descriptions down to what loads in a moment: `github_prune.py ARCHIVES TARGET`."""

import json
import re
import sys
import tarfile
from pathlib import Path

PATHS = re.compile(
    r"/app\b|/installation/|/users/\{username\}$|/repos/\{owner\}/\{repo\}"
    r"($|/(pulls|issues|check-|commits|statuses|collaborators|installation|actions/(runs|jobs)))"
)
EVENTS = re.compile(r"pull-request|issue-comment|check-|workflow-run|status|push")
PROSE = {"description", "summary", "title", "example", "examples", "externalDocs", "x-github"}


def member(archives, package, name):
    (archive,) = archives.glob(f"octokit-{package}-[0-9]*.tgz")
    with tarfile.open(archive, "r|gz") as tar:
        found = next(entry for entry in tar if entry.name == f"package/{name}")
        return tar.extractfile(found).read().decode()


def as_json_schema(node, *, is_names=False):
    """Drop the prose, and spell OpenAPI 3.0's `nullable` as JSON Schema does."""
    if isinstance(node, list):
        return [as_json_schema(entry) for entry in node]
    if not isinstance(node, dict):
        return node
    if is_names:
        return mend({name: as_json_schema(value) for name, value in node.items()})
    kept = {
        key: as_json_schema(value, is_names=key in ("properties", "schemas", "parameters"))
        for key, value in node.items()
        if key not in PROSE
    }
    return or_null(kept) if kept.pop("nullable", False) else kept


def or_null(schema):
    return {"if": {"type": "null"}, "else": schema}


def mend(properties):
    """Where the descriptions are at odds with what GitHub sends."""
    if "repo" in properties.get("head", {}).get("properties", {}):
        # The repository of a deleted fork.
        head = properties["head"]["properties"]
        head["repo"] = or_null(head["repo"])
    if "diff_hunk" in properties:
        # The place of an outdated comment.
        for name in {"line", "position"} & properties.keys():
            properties[name] = or_null(properties[name])
    if "allOf" in (account := properties.get("account", {}).get("else", {})):
        # An installation is on a user or on an enterprise, not on both.
        account["anyOf"] = account.pop("allOf")
    return properties


def prune(text, section, wanted):
    document = json.loads(text)
    kept = as_json_schema({key: v for key, v in document[section].items() if wanted.match(key)})
    components, unread = {}, [kept]
    while unread:
        for kind, name in re.findall(r'"#/components/(\w+)/([^"]+)"', json.dumps(unread.pop())):
            if name not in components.setdefault(kind, {}):
                components[kind][name] = as_json_schema(document["components"][kind][name])
                unread.append(components[kind][name])
    return json.dumps({section: kept, "components": components})


def main(archives, target):
    described = "generated/api.github.com.json"
    graphql = member(archives, "graphql-schema", "schema.graphql")
    files = {
        "rest.json": prune(member(archives, "openapi", described), "paths", PATHS),
        "webhooks.json": prune(member(archives, "openapi-webhooks", described), "webhooks", EVENTS),
        "schema.graphql": re.sub(r'(?s)""".*?"""', "", graphql),
        "examples.json": member(archives, "webhooks-examples", "api.github.com/index.json"),
    }
    for name, text in files.items():
        (target / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
