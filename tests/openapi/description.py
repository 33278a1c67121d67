"""docs/openapi.yaml, read more strictly than a client should: an object has only the fields described."""

import functools
import pathlib
import re
from dataclasses import dataclass

import jsonschema_rs
import yaml

PATH = pathlib.Path(__file__).parents[2] / "docs/openapi.yaml"
JSON = "application/json"
BYTES = "application/octet-stream"


@dataclass
class Operation:
    method: str
    path: str
    access: str
    security: list
    parameters: dict  # The names in "path", and those in "query".
    request: dict  # By media type.
    replies: dict  # By status, then by media type.


def schema_name(reference):
    return reference["$ref"].removeprefix("#/components/schemas/")


class Description:
    def __init__(self, text):
        self.document = yaml.load(text, yaml.CSafeLoader)
        self.schemas = self.document["components"]["schemas"]
        self.operations = {}
        for path, item in self.document["paths"].items():
            for method in item:
                if method != "parameters":
                    name = item[method]["operationId"]
                    assert name not in self.operations, f"two operations are called {name}"
                    self.operations[name] = self._read_operation(path, item, method)
        self.validator = functools.cache(self._make_validator)

    def _resolve(self, node):
        if "$ref" not in node:
            return node
        return functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], self.document)

    def _read_operation(self, path, item, method):
        entry = item[method]
        parameters = {"path": [], "query": []}
        for parameter in map(self._resolve, item.get("parameters", []) + entry.get("parameters", [])):
            parameters.setdefault(parameter["in"], []).append(parameter["name"])
        assert parameters["path"] == re.findall(r"{(\w+)}", path), f"{path} has other parameters"
        return Operation(
            method.upper(),
            path,
            entry["x-access"],
            entry.get("security", self.document["security"]),
            parameters,
            entry.get("requestBody", {}).get("content", {}),
            {status: self._resolve(reply)["content"] for status, reply in entry["responses"].items()},
        )

    def _close(self, schema):
        # A closed part of an allOf would refuse the other parts' fields, so they are merged first.
        if "allOf" in schema:
            parts = [self._close(self._resolve(part)) for part in schema["allOf"]]
            schema = {
                "type": "object",
                "required": [name for part in parts for name in part.get("required", [])],
                "properties": {name: field for part in parts for name, field in part["properties"].items()},
            }
        return {"additionalProperties": False} | schema if "properties" in schema else schema

    @functools.cached_property
    def strict(self):
        """The document with every object closed. Each object is a component, so none is missed."""
        schemas = {name: self._close(schema) for name, schema in self.schemas.items()}
        return self.document | {"components": self.document["components"] | {"schemas": schemas}}

    def _make_validator(self, name):
        schema = {"$ref": f"#/components/schemas/{name}", "components": self.strict["components"]}
        return jsonschema_rs.Draft202012Validator(schema, validate_formats=True)

    def faults(self, name, value):
        """What keeps the value from being one of the schema of that name."""
        return [
            f"{error.instance_path}: {error.message}" for error in self.validator(name).iter_errors(value)
        ]

    def fields(self, schema, value=..., owner=None):
        """The fields under a schema, each as OWNER.NAME: those that the value has, or without one, all."""
        if "$ref" in schema:
            yield from self.fields(self._resolve(schema), value, schema_name(schema))
        for part in schema.get("allOf", []) + schema.get("anyOf", []):
            yield from self.fields(part, value, owner)
        if "items" in schema and not isinstance(value, dict):
            for item in [...] if value is ... else value or []:
                yield from self.fields(schema["items"], item)
        for name, field in schema.get("properties", {}).items():
            if value is ... or name in (value or {}):
                yield f"{owner}.{name}"
                yield from self.fields(field, value if value is ... else value[name])
