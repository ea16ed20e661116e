"""What a model's JSON schema says of a place in its value."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from oncourse.report.output.values import Place

Schema = dict[str, Any]


class FieldTypes:
    """In a union, a place has the type of each member that has it."""

    def __init__(self, model: type[BaseModel]) -> None:
        self.schema = model.model_json_schema()

    def takes_fractions(self, place: Place) -> bool:
        return any(each.get("type") == "number" for each in self._at(place))

    def is_field(self, place: Place) -> bool:
        """Whether the model names its last key. The keys of a dict are the writer's."""
        return any(place[-1] in each.get("properties", ()) for each in self._at(place[:-1]))

    def _at(self, place: Place) -> list[Schema]:
        found = list(self._members(self.schema))
        for key in place:
            found = [member for each in found for member in self._members(_child(each, key))]
        return found

    def _members(self, schema: Any) -> Iterator[Schema]:
        if not isinstance(schema, dict):
            return
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            yield from self._members(self.schema.get("$defs", {}).get(name))
        yield schema
        for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from self._members(each)


def _child(schema: Schema, key: str | int) -> Any:
    if isinstance(key, str):
        return schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    fixed = schema.get("prefixItems", [])
    return fixed[key] if key < len(fixed) else schema.get("items")
