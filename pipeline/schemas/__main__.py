"""Writes the JSON Schemas from the models."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema, StringSchema

from pipeline.config.base import Settings
from pipeline.config.project import Project
from pipeline.dashboards.definition import Dashboard
from pipeline.schemas import FOLDER


class _AsPeopleWrite(GenerateJsonSchema):
    def str_schema(self, schema: StringSchema) -> JsonSchemaValue:
        """A name such as 1 needs no quotes."""
        return {**super().str_schema(schema), "type": ["string", "number"]}

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        described, model = super().model_schema(schema), schema["cls"]
        for owner in (each for each in reversed(model.__mro__) if issubclass(each, Settings)):
            for name, text in _docstrings(owner):
                described["properties"][model.model_fields[name].alias or name]["description"] = text
        return described


def _docstrings(model: type) -> Iterator[tuple[str, str]]:
    """Yields each field that has a docstring under it."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    for lines in pairwise(ast.iter_child_nodes(definition)):
        match lines:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                yield name, inspect.cleandoc(text)


def current_schemas() -> dict[str, str]:
    schemas = {
        "project": Project.model_json_schema(schema_generator=_AsPeopleWrite),
        "dashboard": Dashboard.model_json_schema(schema_generator=_AsPeopleWrite),
    }
    dialect = {"$schema": _AsPeopleWrite.schema_dialect}
    return {name: json.dumps(dialect | schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, text in current_schemas().items():
        (FOLDER / f"{name}.json").write_text(text, encoding="utf-8")
