"""JSON Schemas for the files that people and tasks write, generated from the models."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from kraftbot.chain.library import LibraryFile
from kraftbot.chain.nodes import Chain
from kraftbot.chain.operator import OperatorPolicy
from kraftbot.engine.result_file import ResultFile

MODELS: dict[str, type[BaseModel]] = {
    "chain": Chain,
    "library": LibraryFile,
    "policy": OperatorPolicy,
    "result": ResultFile,
}


def schema_of(name: str) -> dict[str, Any]:
    schema = _as_written(MODELS[name].model_json_schema(), partial=name == "library")
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        **schema,
        "title": f"kraftbot {name} file",
    }


def _as_written(schema: Any, *, partial: bool) -> Any:
    """The models describe a file once `extends` is resolved; an editor sees it before."""
    if isinstance(schema, list):
        return [_as_written(each, partial=partial) for each in schema]
    if not isinstance(schema, dict):
        return schema
    written = {key: _as_written(value, partial=partial) for key, value in schema.items()}
    if written.pop("discriminator", None):
        written["anyOf"] = written.pop("oneOf")
    if (
        "extends" in written.get("properties", ())
        and (required := written.pop("required", None))
        and not partial
    ):
        written["anyOf"] = [{"required": ["extends"]}, {"required": required}]
    if written.get("additionalProperties") is False and "properties" in written:
        written["patternProperties"] = {"^x-": {}}
    return written
