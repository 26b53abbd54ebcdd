import json

import pytest

from streamkit.arguments.agreement import completes

# rule: the first writing, a second one that completes it, and seconds that contradict it
RULES = {
    "a begun string goes on": ('{"a": "rm /tmp/bu', {"a": "rm /tmp/build"}, {"a": "rm /tmp"}, {"a": "rm /var/build"}),
    "a finished one does not": ('{"a": "x", "b": 1', {"a": "x", "b": 15}, {"a": "xy", "b": 1}, {"a": "x", "b": 21}),
    "even at the very end": ('{"a": ["x"', {"a": ["x", "y"]}, {"a": ["xy"]}, {"a": ["y", "x"]}, {"a": []}),
    "members may change places": ('{"b": 1, "a": "x', {"a": "xy", "b": 1}, {"a": "xy", "b": 10}, {"a": "xy"}),
    "but not values": ('{"a": "x", "b": "y", "c', {"a": "x", "b": "y", "cd": 1}, {"a": "y", "b": "x", "cd": 1}),
    "nor swallow their neighbour": ('{"a": "x", "b": "y', {"a": "x", "b": "y"}, {"a": 'x", "b": "y', "b": ""}),
    "what was closed gains nothing": ('{"a": "say "hi""}', {"a": 'say "hi"'}, {"a": 'say "hi"', "force": True}),
    "and loses nothing": ('{"a": "say "hi" now"}', {"a": 'say "hi" now'}, {"a": "say "}, {"a": "say hi now"}),
    "nested values count": (
        '{"a": {"b": [1, 2]}, "c": ',
        {"a": {"b": [1, 2]}, "c": 0},
        {"a": {"b": [1, 2, 3]}, "c": 0},
    ),
    "white space counts": ('{"a": "  x\\n", "b', {"a": "  x\n", "b": 1}, {"a": "x\n", "b": 1}, {"a": "  x", "b": 1}),
    "so does a sign": ('{"a": -5, "b', {"a": -5.0, "b": 1}, {"a": 5, "b": 1}, {"a": -50, "b": 1}),
    "and a literal": ("{'a': False, 'b': tr", {"a": False, "b": True}, {"a": True, "b": True}, {"a": 0, "b": True}),
    "a type may change": ('{"a": "3", "b": 007}', {"a": 3, "b": "007"}, {"a": 3, "b": "07"}, {"a": 4, "b": 7}),
    "a comma in a number is a mark": ('{"a": 2,375}', {"a": 2375}, {"a": 2}, {"a": 375}),
    "or a decimal point": ('{"a": 2,5}', {"a": 2.5}, {"a": 25}, {"a": 2}),
    "no backslash goes": (r'{"a": "rm {} \; && ec', {"a": r"rm {} \; && echo"}, {"a": "rm {} ; && echo"}),
    "or becomes a backspace": (r'{"a": "\\d\b\s"}', {"a": r"\d\b\s"}, {"a": "\\d\b\\s"}, {"a": r"\\\d\b\s"}),
    "a code is its character": (r'{"a": "\u00e9\ud83d\ude00\u00', {"a": "é😀é"}, {"a": "e😀é"}),
    "a path may end in a backslash": (r'{"a": "C:\dir\"}', {"a": "C:\\dir\\"}, {"a": "C:\\dir"}, {"a": "C:\\dirt"}),
    "a bare value": ("{a: Paris, France}", {"a": "Paris, France"}, {"a": "Paris"}),
    "values without names": ('["Ayr", 5]', {"a": "Ayr", "b": 5}, {"a": "Ayr", "b": 6}, {"a": "Ayr"}),
    "one value alone": ('"ls -l"', {"a": "ls -l"}, {"a": "ls"}, {"a": "ls -la"}),
    "a begun key is not taken into a value": ("{'a': 'ls', 'ti", {"a": "ls", "time": 1}, {"a": "ls', 'ti"}),
    "nor a brace into a bare one": ("{a: ls}", {"a": "ls"}, {"a": "ls}; rm x"}),
    "a brace too early": ('{"a": "x"}, "b": 2}', {"a": "x", "b": 2}, {"a": "x"}),
    "a lost quote": ('{"a": "Lyon}', {"a": "Lyon"}, {"a": "Lyo"}),
    "a closer is no part of a value": ('{"a": "Ly\n</tool_call>', {"a": "Lyon"}, {"a": "Lille"}),
    "two encodings": (r'"{\"a\": \"Ly', {"a": "Lyon"}, {"a": "Lille"}),
    "Gemma's quotes": ('{a:<|"|>x<|"|>,b:<|"|>y', {"a": "x", "b": "yz"}, {"a": "xx", "b": "yz"}),
    "Qwen's tags": ("<parameter=a>\nx\n</parameter>\n<parameter=b>\n1", {"a": "x", "b": 12}, {"a": "y", "b": 12}),
    "and a value of several lines": (
        "<parameter=a>\nx\ny\n</parameter><parameter=b>",
        {"a": "x\ny", "b": 1},
        {"a": "x", "b": 1},
    ),
    "GLM's": ("<arg_key>a</arg_key><arg_value>x</arg_value><arg_key>b", {"a": "x", "b": 1}, {"a": "xy", "b": 1}),
    "a value that was left out may be anything": (
        '{"a": "x", "b": }',
        {"a": "x", "b": 2},
        {"a": "y", "b": 2},
        {"a": "x"},
    ),
    "also before another": ('{"b": , "a": "x"}', {"a": "x", "b": [2]}, {"a": "y", "b": 2}, {"a": "x", "b": 2, "c": 3}),
    "or deep inside": ('{"a": {"b": ...}, "c": 1}', {"a": {"b": "y"}, "c": 1}, {"a": {"b": "y"}, "c": 2}),
    "or with no colon": ('{"a": "x", "b"}', {"a": "x", "b": True}, {"a": "x"}),
    "dots stand for the other members": ('{"a": "x", ...}', {"a": "x", "b": 1}, {"a": "y", "b": 1}),
    "Python's": ('(a="x", b=[1, 2', {"a": "x", "b": [1, 2, 3]}, {"a": "x", "b": [2]}),
}


@pytest.mark.parametrize("row", RULES.values(), ids=list(RULES))
def test_a_second_try_may_complete_and_may_not_contradict(row):
    first, completion, *contradictions = row
    assert completes(first, completion)
    assert [second for second in contradictions if completes(first, second)] == []


@pytest.mark.parametrize("layout", [{}, {"indent": 2}, {"separators": (",", ":"), "ensure_ascii": False}])
def test_wherever_a_writing_breaks_off_the_whole_completes_it(layout):
    whole = {"a b": 'é\n"x", "n": \\ </p>\n', "n": [-1.5e-7, {}, [], "", None], "o": {"t": True, "s": " 😀"}, "z": 10}
    text = json.dumps(whole, **layout)
    assert [text[:end] for end in range(len(text)) if not completes(text[:end], whole)] == []


ASKED = [{"role": "user", "content": """In Lyon or Oslo, for 12 days, run rm -r /tmp/build and echo '{"n": 1}'."""}]
ECHO = """echo '{"n": 1}'"""

COPIES = {
    # rule: the first writing, a second one that counts, and seconds that do not
    "a value that was copied badly may be copied well": ('{"a": "echo "{n: 1}""}', {"a": ECHO}, {"a": "echo 1"}),
    "its neighbours are still held to the first writing": (
        """{"b": "x", "a": "echo "{"k": 1, "n": 1}"", "c": true}""",
        {"a": ECHO, "b": "x", "c": True},
        {"a": ECHO, "b": "y", "c": True},
        {"a": ECHO, "b": "x", "c": False},
        {"a": ECHO, "b": "x"},
    ),
    "a part of a path does not stand there": ('{"a": "rm "-r" x"}', {"a": "rm -r /tmp/build"}, {"a": "rm -r /tmp"}),
    "nor does a part of a number": ('{"a": 3*4}', {"a": 12}, {"a": 2}),
    "a misspelt value may be put right": ('{"a": "Lyno", "b": ', {"a": "Lyon", "b": 1}, {"a": "Lille", "b": 1}),
    "a sound one is not swapped for another": ('{"a": "Lyon", "b": }', {"a": "Lyon", "b": 1}, {"a": "Oslo", "b": 1}),
    "a new member needs the messages": ('{"a": "x"y"}', {"a": 'x"y', "b": 12}, {"a": 'x"y', "b": 13}),
    "so does every value after mere words": ("the city", {"a": "Oslo", "b": 12}, {"a": "Oslo", "b": True}, {}),
}


@pytest.mark.parametrize("row", COPIES.values(), ids=list(COPIES))
def test_a_value_that_completes_nothing_counts_if_it_stands_in_the_messages(row):
    first, copy, *others = row
    assert completes(first, copy, ASKED)
    assert [second for second in others if completes(first, second, ASKED)] == []
