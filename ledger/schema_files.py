"""Generates the JSON Schemas from the models: `python -m ledger.schema_files FOLDER`."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from ledger.agents.replies import REPLIES, ImproverReply
from ledger.events.declarations import Format
from ledger.events.envelope import Envelope
from ledger.events.format1.campaigns import CampaignFile, DeciderReply
from ledger.events.format1.plans import PlanFile
from ledger.events.formats import FORMATS
from ledger.queries.agents.traces import TraceStep


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def event_schema(*formats: Format) -> dict[str, Any]:
    """One self-contained schema for events in these formats: the envelope, with `data` chosen by type and format."""
    users: dict[str, dict[type[BaseModel], list[int]]] = {}  # For each type, the formats that use each of its models.
    for one in formats:
        for name, declared in one.types.items():
            users.setdefault(name, {}).setdefault(declared.model, []).append(one.number)
    references, definitions = models_json_schema(
        [(model, "validation") for models in users.values() for model in models], schema_generator=_WithoutFieldTitles
    )
    schema = Envelope.model_json_schema(schema_generator=_WithoutFieldTitles)
    schema["properties"]["type"] = {"enum": list(users)}
    cases = []
    for name, models in users.items():
        shapes = []
        for model, numbers in models.items():
            properties: dict[str, Any] = {"data": references[model, "validation"]}
            if name != "ledger.upgraded":
                properties["format"] = {"enum": numbers} if numbers[1:] else {"const": numbers[0]}
            shapes.append({"properties": properties})
        then = {"anyOf": shapes} if shapes[1:] else shapes[0]
        cases.append({"if": {"properties": {"type": {"const": name}}}, "then": then})
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "allOf": cases, **definitions}


def model_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_WithoutFieldTitles)
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}


def schema_files() -> dict[str, str]:
    schemas = {f"replies/{role}": model_schema(model) for role, model in REPLIES.items()}
    schemas["replies/improver"] = model_schema(ImproverReply)
    schemas["event"] = event_schema(*FORMATS.values())
    planning: dict[str, type[BaseModel]] = {"plan": PlanFile, "campaign": CampaignFile, "replies/decider": DeciderReply}
    schemas |= {name: model_schema(model) for name, model in planning.items()}
    schemas["trace-step"] = {"$schema": GenerateJsonSchema.schema_dialect, **msgspec.json.schema(TraceStep)}
    step = schemas["trace-step"]["$defs"]["TraceStep"]
    step["description"] = step["description"].partition("\n")[0]  # The rest of its docstring is about Python.
    return {f"{name}.schema.json": json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}


def write_schemas(folder: Path) -> None:
    """Write every schema but those in the `format-N` folders, which are frozen."""
    for file_name, text in schema_files().items():
        (folder / file_name).write_text(text)


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
