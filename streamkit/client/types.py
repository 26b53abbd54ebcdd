"""Python types as JSON Schemas, and JSON as their values: msgspec's, dataclasses and pydantic's alike."""

from typing import Any, TypeVar

import msgspec

from streamkit.jsontext import Json, dump

T = TypeVar("T")


def schema_of(kind: Any) -> Json:
    """With the type's own fields at the top, which is where servers look for them."""
    definitions: Json = {}

    def of_pydantic(model: Any) -> Json:
        if not _is_pydantic(model):
            raise NotImplementedError
        schema: Json = model.model_json_schema()
        definitions.update(schema.pop("$defs", {}))
        return schema

    schema = msgspec.json.schema(kind, schema_hook=of_pydantic)
    definitions |= schema.pop("$defs", {})
    if reference := schema.pop("$ref", None):
        name = reference.rpartition("/")[2]
        schema |= definitions[name] if dump(reference) in dump(definitions) else definitions.pop(name)
    return schema | ({"$defs": definitions} if definitions else {})


def value_of(kind: type[T], text: str) -> T:
    """Raises `ValueError`, with a message that a model can act on."""
    return msgspec.json.decode(text, type=kind, dec_hook=_from_json)


def _is_pydantic(kind: object) -> bool:
    return hasattr(kind, "model_validate_json")


def _from_json(kind: Any, value: object) -> object:
    return kind.model_validate_json(dump(value))
