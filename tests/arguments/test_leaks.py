import pytest

from streamkit.arguments.leaks import without_leaks
from streamkit.arguments.schema import Schema

SCHEMA = Schema({"properties": {"body": {}, "days": {"type": "integer"}, "unit": {"enum": ["km", "mi"]}}})

RULES = {
    # rule: the value of `body`, what becomes of it (None if it is left)
    "a closer alone is no evidence": ("  <value>30</value>\n</parameter>", None),
    "nor are a call's closers": ("ls\n</parameter>\n</function>\n</tool_call>\n", None),
    "nor is one named after the parameter": ("Hello\n</body>", None),
    "a parameter that is still open was swallowed": ("ls\n</body>\n<parameter=days>\n3", {"body": "ls", "days": "3"}),
    "also with no closer before it": ("ls<arg_key>days</arg_key><arg_value>3", {"body": "ls", "days": "3"}),
    "a newline before GLM's closer is the value's": (
        "ls\n</param_value><arg_key>days</arg_key><arg_value>3",
        {"body": "ls\n", "days": "3"},
    ),
    "in XML's spelling it needs a stray closer": ('ls</body>\n<parameter name="days">3', {"body": "ls", "days": "3"}),
    "and is an element without one": ('<job>\n<parameter name="days">3', None),
    "a parameter that has its closer is an element": ('cat <<E\n<parameter name="days">3</parameter>', None),
    "also between two others": ('a</parameter>\n<parameter name="days">3</parameter>', None),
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
def test_markup_leaves_a_value_only_on_evidence(value, result):
    expected = result if isinstance(result, dict) else {"body": result or value}
    assert without_leaks({"body": value}, SCHEMA, null_as_text=False) == expected


@pytest.mark.parametrize(
    ("key", "value", "result"),
    [
        ("days", "3\n</parameter>\n</function>", "3"),
        ("unit", "km</arg_value>", "km"),
        ("unit", "km\n</unit>", "km"),
        ("unit", "yards\n</parameter>", "yards\n</parameter>"),
        ("days", "3\n</div>", "3\n</div>"),
    ],
)
def test_a_closer_goes_where_the_schema_refuses_it(key, value, result):
    assert without_leaks({key: value}, SCHEMA, null_as_text=False) == {key: result}


@pytest.mark.parametrize(("days", "body"), [(3, "ls"), (4, "ls\n<parameter=days>\n3")])
def test_a_swallowed_parameter_never_replaces_one_that_was_given(days, body):
    arguments = {"body": "ls\n<parameter=days>\n3", "days": days}
    assert without_leaks(arguments, SCHEMA, null_as_text=False) == {"body": body, "days": days}


def test_quote_tokens_leave_a_key():
    assert without_leaks({"m": {'<|"|>1<|"|>': 2}}, SCHEMA, null_as_text=False) == {"m": {"1": 2}}
