"""What may leave of a call that is still being written, and how the final call continues it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamkit.arguments.certain import CertainArguments, continued
from streamkit.arguments.schema import Schema

SCHEMA = {"type": "object", "properties": {"a": {}, "days": {"type": "integer"}, "z": {"type": "string"}}}
FILLER = "f" * 40


def certain(pieces, schema=SCHEMA):
    arguments, left = CertainArguments(Schema(schema)), []
    for piece in pieces:
        arguments.add(piece)
        left.append(arguments.take())
    return "".join(left)


MEMBERS = {
    # rule: a member, and whether what follows it may leave
    "a string": (r'"a": "\"\\\n\u00e9\ud83d\ude00"', True),
    "nested values": ('"a": [1, -2.5e3, {"b": null}, [], {}, true]', True),
    "a raw newline has one reading": ('"a": "x\ny"', True),
    "a value of the declared type": ('"days": 3', True),
    "a value that may be converted": ('"days": "3"', False),
    "a key that is not declared": ('"other": 1', False),
    "a bare key": ("a: 1", False),
    "single quotes": ("\"a\": 'x'", False),
    "a Python literal": ('"a": True', False),
    "a trailing comma": ('"a": [1,]', False),
    "an unknown escape": (r'"a": "C:\dir"', False),
    "an escape that may be a regex": (r'"a": "\bword"', False),
    "a path that may not be escaped": (r'"a": "C:\new\table.txt"', False),
    "a formula that may not be": (r'"a": "x \times y"', False),
    "both, when they are": (r'"a": "a long way down to C:\\new\\table.txt, and x \\times y, and on and on"', True),
    "a quote that is not escaped": ('"a": "say "hi" now"', False),
    "a leaked quote token": (r'"a": "<|\"|>x"', False),
    "a value that may end in leaked markup": ('"a": "x</parameter>"', False),
    "white space that JSON lacks": ('"a":\u00a01', False),
    "a digit that JSON lacks": ('"a": 1\u0662', False),
}


@pytest.mark.parametrize(("member", "goes_on"), MEMBERS.values(), ids=list(MEMBERS))
def test_it_stops_for_good_where_a_repair_may_begin(member, goes_on):
    left = certain(f'{{{member}, "z": "{FILLER * 2}"}}')
    assert (FILLER in left) == goes_on
    if goes_on:
        assert json.loads(left + '"}')["z"].startswith(FILLER)


def test_the_end_of_a_value_waits():
    assert certain(f'{{"z": "{FILLER * 2}</parameter>').endswith("f")


CONTINUED = {
    # rule: what has left, the final arguments, and their spelling
    "the model's own bytes stay": ('{"a": "x', '{"a": "xy"}', '{"a": "xy"}'),
    "white space may differ": ('{ "a": "x y', '{"a":"x yz"}', '{ "a": "x yz"}'),
    "but not inside a string": ('{"a": "x y', '{"a":"xyz"}', None),
    "escapes may differ": (r'{"a": "\u00e9\/', '{"a":"é/z"}', r'{"a": "\u00e9\/z"}'),
    "a number's spelling may differ": ('{"a": 1.50, "z": "x', '{"a":1.5,"z":"xy"}', '{"a": 1.50, "z": "xy"}'),
    "but not its value": ('{"a": 1.50', '{"a":1.55}', None),
    "a later number keeps its digits": ('{"z": "x', '{"z":"xy","a":19.90}', '{"z": "xy","a":19.90}'),
    "another value is no continuation": ('{"a": "x', '{"a":"y"}', None),
    "nor is another order": ('{"a": 1', '{"z":"x","a":1}', None),
}


@pytest.mark.parametrize(("begun", "whole", "spelt"), CONTINUED.values(), ids=list(CONTINUED))
def test_continuing(begun, whole, spelt):
    assert continued(begun, whole) == spelt


TEXT = st.text('a "\\/\n\t{}[],:é😀', max_size=50)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=2), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=100, deadline=None, database=None)
@given(VALUES, st.booleans(), st.sampled_from([None, 1]), st.integers(1, 9))
def test_valid_arguments_leave_as_written_never_close_and_can_be_continued(value, is_ascii, indent, size):
    arguments = {"a": value, "z": FILLER * 2}
    written = json.dumps(arguments, ensure_ascii=is_ascii, indent=indent)
    left = certain(written[start : start + size] for start in range(0, len(written), size))
    assert written.startswith(left)
    assert left.endswith("f")
    spelt = continued(left, json.dumps(arguments, ensure_ascii=not is_ascii, separators=(",", ":")))
    assert (spelt.startswith(left), json.loads(spelt)) == (True, arguments)
