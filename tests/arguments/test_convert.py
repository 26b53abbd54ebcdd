from functools import reduce

import pytest

from streamkit.arguments.convert import convert
from streamkit.arguments.validation import validator_for
from streamkit.digits import dump_exact, load_exact

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
WORDS = {"type": "array", "items": STRING}

RULES = {
    # rule: the schema, the value as JSON, the result
    "a number in a string": (INTEGER, '"3"', "3"),
    "a leading zero would be lost": (INTEGER, '"007"', '"007"'),
    "so would a fraction": (INTEGER, '"2.5"', '"2.5"'),
    "however small it is": (INTEGER, '"1.0000000000000000001"', '"1.0000000000000000001"'),
    "a number keeps its digits": ({"type": "number"}, '"0.12345678901234567890123"', "0.12345678901234567890123"),
    "and its zeros": ({"type": "number"}, '"20.00"', "20.00"),
    "also in a list": ({"type": "array"}, '"[19.90, 19.9]"', "[19.90, 19.9]"),
    "an integer has no zeros after a point": (INTEGER, '"20.00"', "20"),
    "a number for a string keeps its spelling": (STRING, "1.10", '"1.10"'),
    "a value that passes is never touched": ({"type": ["string", "integer"]}, '"3"', '"3"'),
    "one that would still fail is left": (INTEGER | {"maximum": 2}, '"3"', '"3"'),
    "an array in a string, and its items": ({"type": "array", "items": INTEGER}, r'"[\"1\", 2]"', "[1, 2]"),
    "inside a union": ({"anyOf": [{"type": "null"}, {"type": "array", "items": INTEGER}]}, '["1"]', "[1]"),
    "Python's name for a type": ({"type": "float"}, '"2.5"', "2.5"),
    "or for a list": ({"type": "List[str]"}, '"a"', '["a"]'),
    "a union of them is no list": ({"type": "List[str] | str"}, '"a"', '"a"'),
    "a Python list in a string": (WORDS, "\"['a', 'b']\"", '["a", "b"]'),
    "but not one with more after it": (WORDS, "\"['a'] + x\"", "\"['a'] + x\""),
    "nor an object with a key twice": ({"type": "object"}, r'"{\"k\":1,\"k\":2}"', r'"{\"k\":1,\"k\":2}"'),
    "one item for a list": (WORDS, '"policy"', '["policy"]'),
    "which may need converting too": ({"type": "array", "items": INTEGER}, '"3"', "[3]"),
    "text that may be several items is left": (WORDS, '"hr, policy"', '"hr, policy"'),
    "so is text that may be none": (WORDS, '""', '""'),
    "and a list that cannot be read": (WORDS, '"[hr]"', '"[hr]"'),
    "too long a list is not made one item": (WORDS | {"maxItems": 1}, '["a", "b"]', '["a", "b"]'),
    "a number is preferred to a list of it": ({"anyOf": [WORDS, INTEGER]}, '"3"', "3"),
    "JSON for a string keeps its layout": (STRING, '{"k":  [1.10]}', r'"{\"k\":  [1.10]}"'),
    "an object is not made a list of its text": (WORDS, '{"item": "x"}', '{"item": "x"}'),
    "a list of words may be a command's": (STRING, '["ls", "-l"]', '["ls", "-l"]'),
    "an echo of the schema is no text": (STRING, '{"type": "string"}', '{"type": "string"}'),
    "null for an optional member goes": ({"properties": {"k": INTEGER}}, '{"k": null}', "{}"),
    "for a required one it stays": ({"properties": {"k": STRING}, "required": ["k"]}, '{"k": null}', '{"k": null}'),
    "and in a list": (WORDS, "[null]", "[null]"),
    "no other type is used to dodge a rule": ({"minimum": 5}, "3", "3"),
    "under a pattern": ({"patternProperties": {"^n/": INTEGER}}, '{"n/a": "1"}', '{"n/a": 1}'),
    "under a condition": (
        {"if": {"required": ["k"]}, "then": {"properties": {"k": INTEGER}}},
        '{"k": "1"}',
        '{"k": 1}',
    ),
    "a list of itself has an end": ({"type": "array", "items": {"$ref": "#/properties/a"}}, "1", "1"),
}


@pytest.mark.parametrize(("schema", "value", "result"), RULES.values(), ids=list(RULES))
def test_conversion_loses_nothing(schema, value, result):
    raw = f'{{"a": {value}}}'
    converted = convert(load_exact(raw), validator_for({"properties": {"a": schema}}), raw)
    assert dump_exact(converted["a"], comma=", ", colon=": ") == result


CITY = {"properties": {"city": STRING, "days": INTEGER}, "required": ["city"]}
WRAPPED = {
    # rule: the schema, the arguments, the result (None if they are left)
    "a wrapper goes": (CITY, {"input": {"city": "Ayr", "days": "2"}}, {"city": "Ayr", "days": 2}),
    "with the tool's name": (CITY, {"name": "f", "arguments": '{"city": "Ayr"}'}, {"city": "Ayr"}),
    "but not with another tool's": (CITY, {"name": "g", "arguments": {"city": "Ayr"}}, None),
    "nor with a value beside it": (CITY, {"days": 2, "arguments": {"city": "Ayr"}}, None),
    "nor around an echo of the schema": (CITY, {"type": "object", "properties": {"city": STRING}}, None),
    "a real member of that name stays": (CITY | {"properties": {"input": {}}}, {"input": {"city": "Ayr"}}, None),
}


@pytest.mark.parametrize(("schema", "arguments", "result"), WRAPPED.values(), ids=list(WRAPPED))
def test_wrappers(schema, arguments, result):
    assert convert(arguments, validator_for(schema), tool="f") == (result or arguments)


@pytest.mark.parametrize(("size", "result"), [("12", 12), ("big", "big")])
def test_a_recursive_union_forty_levels_deep(size, result):
    def tree(leaf):
        return reduce(lambda inner, _: {"kind": 7, "child": inner}, range(40), {"kind": "leaf", "size": leaf})

    nodes = [{"properties": {"kind": {"const": kind}, "child": {"$ref": "#"}}} for kind in range(8)]
    leaf = {"properties": {"kind": {"const": "leaf"}, "size": INTEGER}}
    schema = {"oneOf": [{"type": "object", "required": ["kind"]} | node for node in (*nodes, leaf)]}
    assert convert(tree(size), validator_for(schema)) == tree(result)
