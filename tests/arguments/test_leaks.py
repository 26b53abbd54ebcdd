import pytest

from streamkit.arguments.leaks import without_leaks
from streamkit.arguments.schema import Schema

SCHEMA = Schema({"properties": {"body": {}, "days": {}}})

RULES = {
    # rule: the value of `body`, what becomes of it (None if it is left)
    "a closer that nothing opens goes": ("ls\n</parameter>", "ls"),
    "with the call's closers": ("ls\n\n</parameter>\n</function>\n</tool_call>\n", "ls\n"),
    "a closer named after the parameter": ("Hello\n</body>", "Hello"),
    "a newline before GLM's is the value's": ("ls\n</arg_value>", "ls\n"),
    "a closer that is opened stays": ("<parameter name='x'>\n1\n</parameter>", None),
    "so does a piece of a page": ("<p>Hello</p>\n</body>", None),
    "and any other tag": ("Hello\n</div>", None),
    "and a closer that is named": ("grep for </parameter>", None),
    "or is all there is": ("</parameter>\n</function>", None),
    "a swallowed parameter is set free": (
        "ls\n</body>\n<parameter=days>\n3\n</parameter>",
        {"body": "ls", "days": "3"},
    ),
    "also with no closer": ("ls<arg_key>days</arg_key><arg_value>3", {"body": "ls", "days": "3"}),
    "one that the tool lacks stays": ("ls\n<parameter=weeks>\n3", None),
    "so does one that is named": ("Write `<parameter=days>` next", None),
    "and one in a call that is shown": ("<function=f>\n<parameter=days>\n3\n</parameter>\n</function>", None),
    "and one that the text goes on after": ("cat <<E\n<parameter=days>\n3\n</parameter>\nE", None),
    "or that is inside a word": ("grep x<parameter=days> f", None),
    "or that is all of the value": ('<parameter name="days">3</parameter>', None),
    "or that closes itself": ('<suite>\n<parameter name="days" value="3"/>\n</suite>', None),
    "quote tokens go": ('<|"|>ls<|"|>', "ls"),
    "also one alone": ('ls<|"|>', "ls"),
    "with the plain quote that it closes": ('"ls<|"|>', "ls"),
    "but quotes of the value stay": ('<|"|>echo "a"', 'echo "a"'),
    "a token that is named stays": ('the id of <|"|>', None),
}


@pytest.mark.parametrize(("value", "result"), RULES.values(), ids=list(RULES))
def test_markup_never_ends_up_in_a_value(value, result):
    expected = result if isinstance(result, dict) else {"body": result or value}
    assert without_leaks({"body": value}, SCHEMA, null_as_text=False) == expected


@pytest.mark.parametrize(("days", "body"), [(3, "ls"), (4, "ls\n<parameter=days>\n3")])
def test_a_swallowed_parameter_never_replaces_one_that_was_given(days, body):
    arguments = {"body": "ls\n<parameter=days>\n3", "days": days}
    assert without_leaks(arguments, SCHEMA, null_as_text=False) == {"body": body, "days": days}


def test_quote_tokens_leave_a_key():
    assert without_leaks({"m": {'<|"|>1<|"|>': 2}}, SCHEMA, null_as_text=False) == {"m": {"1": 2}}
