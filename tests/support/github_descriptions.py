"""Holding requests, answers and deliveries against GitHub's published descriptions."""

import json
import re
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

FOLDER = Path(__file__).parents[2] / ".tools" / "github"
# Any operation can be refused in these ways, whether or not its description says so.
ALWAYS_POSSIBLE = {301, 307, 400, 401, 403, 404, 422, 429}
WORD = re.compile(r"[A-Za-z_+-]{1,24}1?")

_valid_outlines = set()


def require():
    if not (FOLDER / "stamp").exists():
        pytest.skip("needs script/install/github-descriptions")


@cache
def load(name):
    require()
    return json.loads((FOLDER / f"{name}.json").read_bytes())


def violations(standin):
    found = [f"{one}: {problem}" for one in standin.requests for problem in check_exchange(one)]
    deliveries = {attempt.delivery.guid: attempt.delivery for attempt in standin.deliveries.history}
    found += [f"{one}: {problem}" for one in deliveries.values() for problem in check_delivery(one)]
    return list(dict.fromkeys(found))


def check_delivery(delivery):
    described = load("webhooks")["webhooks"].get(re.sub(r"[._]", "-", str(delivery)))
    if described is None:
        yield "no such delivery is described"
    else:
        schema = json_schema(described["post"]["requestBody"])
        yield from check_answer("webhooks", schema, delivery.payload)


def check_exchange(exchange):
    if exchange.status == 500 and not exchange.injected:
        yield "the stand-in crashed"
    elif exchange.is_git or exchange.status == 0:
        return
    elif exchange.path == "/graphql":
        yield from check_graphql(exchange)
    elif operation := find_operation(exchange.method, exchange.path):
        yield from check_request(operation, exchange)
        if not exchange.injected:
            yield from check_response(operation, exchange)
    else:
        yield "no such operation is described"


@cache
def templates():
    """Those with the fewest variables first, as `/pulls/comments` goes before `/pulls/{n}`."""
    paths = sorted(load("rest")["paths"].items(), key=lambda entry: entry[0].count("{"))
    return [(re.compile(re.sub(r"\{[^}]+\}", "[^/]+", path)), item) for path, item in paths]


def find_operation(method, path):
    # The address by id, to which GitHub redirects old names, is not described separately.
    path = re.sub(r"^/repositories/\d+", "/repos/owner/repo", path)
    items = (item for pattern, item in templates() if pattern.fullmatch(path))
    return next((item[method.lower()] for item in items if method.lower() in item), None)


def check_request(operation, exchange):
    parameters = map(resolve, operation.get("parameters", ()))
    query = {one["name"]: one for one in parameters if one["in"] == "query"}
    for name, text in exchange.query.items():
        if name not in query:
            yield f"unknown parameter {name}"
            continue
        schema = resolve(query[name]["schema"])
        is_number = schema.get("type") == "integer" and text.isdecimal()
        yield from check("rest", schema, int(text) if is_number else text)
    described = operation.get("requestBody", {})
    if exchange.body is None:
        if described.get("required"):
            yield "the body is missing"
    elif schema := json_schema(described):
        yield from check("rest", schema, exchange.body)
        yield from unknown_fields(schema, exchange.body)
    else:
        yield "it takes no body"


def unknown_fields(schema, value):
    """The descriptions allow them, but GitHub would ignore them, so each is a mistake."""
    schema = resolve(schema.get("else", schema))
    if isinstance(value, list):
        for entry in value:
            yield from unknown_fields(schema.get("items", {}), entry)
    elif isinstance(value, dict) and "properties" in schema:
        for name, entry in value.items():
            if name in schema["properties"]:
                yield from unknown_fields(schema["properties"][name], entry)
            else:
                yield f"unknown field {name}"


def check_response(operation, exchange):
    response = operation["responses"].get(str(exchange.status))
    if response is None:
        if exchange.status not in ALWAYS_POSSIBLE:
            yield f"it never answers {exchange.status}"
    elif schema := json_schema(resolve(response)):
        yield from check_answer("rest", schema, exchange.answer)


def check_graphql(exchange):
    import graphql

    document, errors = parsed_query(exchange.body["query"])
    yield from (error.message for error in errors)
    data = (exchange.answer or {}).get("data")
    if data and not errors:
        # Running the query over the answer gives it back only if it has just the right shape.
        variables = exchange.body.get("variables")
        result = graphql.execute_sync(graphql_schema(), document, data, variable_values=variables)
        yield from (error.message for error in result.errors or ())
        if result.data != data:
            yield "the answer does not have the shape of the query"


@cache
def graphql_schema():
    import graphql

    source = (FOLDER / "schema.graphql").read_text(encoding="utf-8")
    return graphql.build_schema(source, assume_valid=True, no_location=True)


@cache
def parsed_query(query):
    import graphql

    document = graphql.parse(query)
    return document, graphql.validate(graphql_schema(), document)


def resolve(node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return load("rest")["components"][kind][name]


def json_schema(described):
    return described.get("content", {}).get("application/json", {}).get("schema")


def check(description, schema, value):
    validator = Draft202012Validator({**schema, "components": load(description)["components"]})
    if error := best_match(validator.iter_errors(value)):
        yield f"{error.json_path}: {error.message[-200:]}"


def check_answer(description, schema, value):
    """Answers are large and much alike, so each outline is checked once."""
    key = id(schema), outline(value)
    if key not in _valid_outlines:
        problems = list(check(description, schema, value))
        if not problems:
            _valid_outlines.add(key)
        yield from problems


def outline(value):
    """The value without what no schema looks at: numbers, and text too long to be a choice."""
    if isinstance(value, dict):
        return tuple((key, outline(entry)) for key, entry in value.items())
    if isinstance(value, list):
        return frozenset(map(outline, value))
    return value if isinstance(value, str) and WORD.fullmatch(value) else type(value)
