import json

import pytest

from streamkit.arguments.convert import convert, validator_for

INTEGER, STRING = {"type": "integer"}, {"type": "string"}

RULES = {
    # rule: the schema, the value as JSON, the result
    "a number in a string": (INTEGER, '"3"', "3"),
    "a leading zero would be lost": (INTEGER, '"007"', '"007"'),
    "so would a fraction": (INTEGER, '"2.5"', '"2.5"'),
    "so would digits": ({"type": "number"}, '"0.12345678901234567890123"', '"0.12345678901234567890123"'),
    "a number for a string keeps its spelling": (STRING, "1.10", '"1.10"'),
    "a value that passes is never touched": ({"type": ["string", "integer"]}, '"3"', '"3"'),
    "one that would still fail is left": (INTEGER | {"maximum": 2}, '"3"', '"3"'),
    "an array in a string, and its items": ({"type": "array", "items": INTEGER}, r'"[\"1\", 2]"', "[1, 2]"),
    "inside a union": ({"anyOf": [{"type": "null"}, {"type": "array", "items": INTEGER}]}, '["1"]', "[1]"),
}


@pytest.mark.parametrize(("schema", "value", "result"), RULES.values(), ids=list(RULES))
def test_conversion_loses_nothing(schema, value, result):
    raw = f'{{"a": {value}}}'
    assert json.dumps(convert(json.loads(raw), validator_for({"properties": {"a": schema}}), raw)["a"]) == result
