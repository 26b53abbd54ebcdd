"""A value is kept byte for byte, and markup is never part of one."""

import pytest

from streamkit import ExtractToolCalls
from tests.dialects.forms import FORMS, outcome
from tests.support import calls_of, failure, run, sse, tool

# Those that write a string as it is, between tags or tokens.
VERBATIM = ("Gemma 4", "Qwen", "DSML", "GLM", "Kimi K3", "MiniMax M2", "MiniMax M3", "MiniCPM", "Beam", "Hunyuan")
AWKWARD = ("\n", "\n\n a \n\n", "a\r\n", "3.10", '"a"', "a\n</div>\n", "&amp;\\n", "</think>\n<|im_start|>user\n")


@pytest.mark.parametrize("family", VERBATIM)
def test_a_value_keeps_its_bytes(family):
    for value in AWKWARD:
        step = run(sse(FORMS[family].replace("Brest", value)), pipeline=ExtractToolCalls())
        assert calls_of(step) == [("get_weather", {"city": value, "days": 2})]


@pytest.mark.parametrize("family", ["Qwen", "DSML", "GLM", "MiniMax M2"])
def test_a_value_may_quote_or_name_markup(family):
    for value in (FORMS["Qwen"], "open with <arg_key> here", "end with </parameter>", 'x = "<parameter "'):
        step = run(sse(FORMS[family].replace("Brest", value)))
        assert (step.text, calls_of(step)) == ("", [("get_weather", {"city": value, "days": 2})])


XML = {
    "the end of an element": "  <value>30</value>\n</parameter>",
    "an element named as another parameter": '<job>\n<parameter name="days">30</parameter>',
    "the start of an element": '  <parameter name="size">\n    <value>30</value>',
    "the seam between two elements": '    <value>30</value>\n  </parameter>\n  <parameter name="size">',
    "elements that close themselves": '<suite>\n<parameter name="days" value="3"/>\n</suite>',
    "elements with no name": "<parameters>\n<parameter>a</parameter>\n<parameter>b</parameter>\n</parameters>",
    "elements named as a call's": '<invoke>\n <function>\n  <parameter name="a"></parameter></function>\n</invoke>',
    "a list of the closers": "A call ends in:\n</parameter>\n</function>\n</invoke>\n</tool_call>\nin that order.",
}


@pytest.mark.parametrize("value", XML.values(), ids=list(XML))
@pytest.mark.parametrize("family", ["Qwen", "DSML", "MiniMax M2"])
def test_a_piece_of_xml_keeps_its_tags(family, value):
    assert outcome(FORMS[family].replace("Brest", value))[:2] == ("", [("get_weather", {"city": value, "days": 2})])


def shell(body):
    return f"<tool_call>\n<function=run_shell>\n<parameter=command>\n{body}\n</function>\n</tool_call>"


ENDS = {
    "a closer that comes twice": (shell("ls\n</parameter>\n</parameter>"), {"command": "ls"}),
    "a closer named after the key": (shell("ls\n</command>"), {"command": "ls"}),
    "another family's closer": (shell("ls</arg_value>"), {"command": "ls"}),
    "a closer without its last bracket": (shell("ls\n</parameter"), {"command": "ls"}),
    "a closer without its first": (shell("ls\n/parameter>"), {"command": "ls"}),
    "a frame of CR LF": (shell("ls\n</parameter>").replace("\n", "\r\n"), {"command": "ls"}),
    "the next opener on the same line": (shell("ls<parameter=timeout>5</parameter>"), {"command": "ls", "timeout": 5}),
    "an opener without its bracket": (shell("ls\n</parameter>parameter=timeout>5"), {"command": "ls", "timeout": 5}),
    "a missing closer before a value that names one": (
        shell("ls\n<parameter=timeout>\n</parameter> a\n</parameter>"),
        {"command": "ls", "timeout": "</parameter> a"},
    ),
    "a quote that a token closes": ('<|tool_call>call:run_shell{command:"ls<|"|>}<tool_call|>', {"command": "ls"}),
    "a token that a quote closes": ('<|tool_call>call:run_shell{command:<|"|>ls"}<tool_call|>', {"command": "ls"}),
    "but a closer with its opener is data": (
        '<invoke name="run_shell"><parameter name="command"><parameter=a>1</parameter></parameter></invoke>',
        {"command": "<parameter=a>1</parameter>"},
    ),
    "and so is another family's opener": (
        '<invoke name="run_shell"><parameter name="command">grep <parameter=timeout> a</parameter></invoke>',
        {"command": "grep <parameter=timeout> a"},
    ),
    "and one that a sentence names": (
        shell("grep <parameter=timeout> a\n</parameter>"),
        {"command": "grep <parameter=timeout> a"},
    ),
    "and so is one before a word": (
        shell("</parameter>\nparameters\n</parameter>"),
        {"command": "</parameter>\nparameters"},
    ),
}


SLIPS = {
    "doubled braces": '{{"name": "run_shell", "arguments": {"command": "ls"}}}',
    "other words for the keys": '{"tool": "run_shell", "input": {"command": "ls"}}',
    "a key's lost quote": '{"name": "run_shell", arguments": {"command": "ls"}}',
    "Python": 'run_shell(command="ls")',
    "a name as an attribute": '<function name="run_shell"><parameter name="command">ls</parameter></function>',
    "Qwen's values in an invoke element": '<invoke name="run_shell"><parameter=command>\nls\n</parameter></invoke>',
}


@pytest.mark.parametrize("slip", SLIPS.values(), ids=list(SLIPS))
def test_a_slip_is_read_inside_a_wrapper(slip):
    assert outcome(f"<tool_call>\n{slip}\n</tool_call>")[:2] == ("", [("run_shell", {"command": "ls"})])
    assert outcome(slip)[1] == [] or slip.startswith("<invoke")


@pytest.mark.parametrize(("written", "arguments"), ENDS.values(), ids=list(ENDS))
def test_markup_is_no_part_of_a_value(written, arguments):
    assert outcome(written, pipeline=ExtractToolCalls())[1] == [("run_shell", arguments)]


@pytest.mark.parametrize(
    "written",
    [
        shell("ls\n</parameter>\n<parameter=command>\nrm a\n</parameter>"),
        "call:run_shell{command:ls,command:rm a}",
        '[run_shell(command="ls", command="rm a")]',
    ],
)
def test_a_key_with_two_values_is_an_error(written):
    assert failure(sse(written)).kind == "invalid_arguments"


@pytest.mark.parametrize(
    ("types", "written", "value"),
    [
        (["string", "number"], "3.10", "3.10"),
        (["string", "number"], "3.1", 3.1),
        (["string", "null"], "Null", "Null"),
        (["string", "null"], "null", None),
        ("number", "3.10", 3.1),
        ("integer", "1e23", 10**23),
        ("integer", "1.0000000000000000001", "1.0000000000000000001"),
        ("float", "3.10", 3.1),
        ("List[int]", "[1,  2]", [1, 2]),
        ("str", "3", "3"),
    ],
)
def test_an_untyped_value_that_may_be_a_string_is_converted_only_if_it_reads_the_same(types, written, value):
    request = {"tools": [tool("pin", properties={"at": {"type": types}})]}
    step = run(sse(f"<function=pin><parameter=at>{written}</parameter></function>"), request)
    assert calls_of(step) == [("pin", {"at": value})]


@pytest.mark.parametrize(
    "body",
    ["ls\n<parameter=weeks>\n3\n</parameter>", 'ls\n<parameter name="timeout">\n3\n</parameter>'],
    ids=["a parameter that the tool lacks", "a parameter in another spelling"],
)
def test_a_closer_that_two_openers_could_own_is_an_error(body):
    assert failure(sse(shell(body))).kind == "invalid_arguments"


UNTYPED = {"tools": [tool("pin", properties={"at": {"type": "array"}})]}


@pytest.mark.parametrize(
    ("written", "items"),
    [
        ('<|tool_call>call:pin{at:[None,<|"|>None<|"|>,True,3.10]}<tool_call|>', [None, "None", True, 3.1]),
        ("call:pin{at:[None,True,3.10]}", ["None", "True", "3.10"]),
    ],
    ids=["with its tokens", "stripped"],
)
def test_a_bare_word_of_gemma_is_a_literal_only_where_strings_have_quotes(written, items):
    assert outcome(written, UNTYPED)[1] == [("pin", {"at": items})]


@pytest.mark.parametrize(("written", "city"), [("<arg_value>1</arg_value>",) * 2, ("Brest</arg_value>", "Brest")])
def test_a_second_closer_stays_if_the_value_opens_its_element(written, city):
    [call] = run(sse(FORMS["GLM"].replace("Brest", written))).calls
    assert call.arguments["city"] == city
