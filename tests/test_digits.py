"""A number reaches the caller with the digits that the model wrote."""

import json

import pytest

from streamkit.digits import as_integer, dump_exact, exact_key, load_exact
from streamkit.wire.messages import MESSAGES
from streamkit.wire.translation.translated import translate
from tests.dialects.forms import FORMS
from tests.support import failure, native, run, sse, tool

REQUEST = {"tools": [tool("get_weather", properties={"city": {"type": "string"}, "days": {"type": "number"}})]}
SPELLINGS = ("19.90", "1.234567890123456789", "1E5")


def test_json_is_written_as_it_was_read():
    text = '{"a":[19.90,19.9,1e5,-0.0,0.10000000000000000001,12345678901234567891],"1.10":"1.10"}'
    assert dump_exact(load_exact(text)) == text


@pytest.mark.parametrize(
    ("spelling", "integer"),
    [("20.00", 20), ("1e23", 10**23), ("1.0000000000000000001", None), ("1e-99999999999999999999", None)],
)
def test_only_a_whole_number_is_an_integer(spelling, integer):
    assert as_integer(load_exact(spelling)) == integer


def with_days(form, spelling):
    before, _, after = form.partition("days")
    return before + "days" + after.replace("2", spelling, 1)


def assert_keeps_digits(step, spelling):
    [call] = step.calls
    assert dump_exact(load_exact(call.arguments_json)["days"]) == spelling
    assert type(call.arguments["days"]) is float


@pytest.mark.parametrize("family", FORMS)
def test_every_dialect_keeps_digits(family):
    for spelling in SPELLINGS:
        assert_keeps_digits(run(sse(with_days(FORMS[family], spelling)), REQUEST), spelling)


@pytest.mark.parametrize("city", ["'Brest'", r'"C:\data"'])
def test_faulty_json_in_markup_keeps_digits(city):
    written = f'<tool_call>{{"name": "get_weather", "arguments": {{"city": {city}, "days": 19.90,}}}}</tool_call>'
    assert_keeps_digits(run(sse(written), REQUEST), "19.90")


@pytest.mark.parametrize(
    "arguments",
    [
        '{"city": "about 19.9", "days": 19.90,}',
        '{"city": 19.9, "days": 19.90}',
        '{"city": "Brest", "days": "19.90"}',
        '"{\\"city\\": \\"Brest\\", \\"days\\": 19.90}"',
        '{"city": "<|\\"|>Brest<|\\"|>", "days": 19.90}',
    ],
    ids=["a repair", "beside a conversion", "a conversion", "inside a string", "beside leaked markup"],
)
def test_mending_keeps_digits(arguments):
    step = run(sse(native("get_weather", arguments), finish="tool_calls"), REQUEST)
    assert_keeps_digits(step, "19.90")


def test_arguments_that_come_as_an_object_keep_their_digits():
    parts = sse(native("get_weather", {"days": 7.5}))
    for spelling in SPELLINGS:
        assert_keeps_digits(run([part.replace(b"7.5", spelling.encode()) for part in parts], REQUEST), spelling)


def test_a_past_call_in_a_messages_request_keeps_its_digits():
    use = {"type": "tool_use", "id": "a", "name": "get_weather", "input": {"days": 7.5}}
    content = json.dumps({"model": "m", "max_tokens": 9, "messages": [{"role": "assistant", "content": [use]}]})
    content = content.replace("7.5", "19.90")
    [call] = translate(MESSAGES, json.loads(content), content.encode()).chat["messages"][-1]["tool_calls"]
    assert call["function"]["arguments"] == '{"days":19.90}'


def test_the_spelling_of_a_number_does_not_make_values_differ():
    assert exact_key(load_exact('{"a": [19.90, 100], "b": 1}')) == exact_key({"b": 1.0, "a": [19.9, 1e2]})
    assert exact_key(1) != exact_key(True)


def test_a_digit_that_a_float_cannot_hold_does():
    first, second = (f'"days": 1.0000000000000000000{digit}' for digit in "12")
    calls = native("get_weather", f"{{{first}}}"), native("get_weather", f"{{{second}}}", 1)
    assert len(run(sse(*calls), REQUEST | {"parallel_tool_calls": False}).calls) == 2
    for twice in (f"{{{first}, {second}}}", f"{{{first}}}{{{second}}}"):
        assert failure(sse(native("get_weather", twice)), REQUEST).kind == "invalid_arguments"
