import pytest

from streamkit.arguments.repair import Unrepairable, repair
from streamkit.arguments.schema import Schema

UNFINISHED, AMBIGUOUS, SEVERAL, KEY_TWICE = Unrepairable
SCHEMA = Schema({"required": ["a"]})

RULES = {
    "a trailing comma": ('{"a": [1,],}', {"a": [1]}),
    "a missing comma": ('{"a": 1 "b": 2}', {"a": 1, "b": 2}),
    "Python's literals and quotes": ("{'a': True, 'b': None}", {"a": True, "b": None}),
    "and its escapes": (r"{'a': '\x1f\U000e0001'}", {"a": "\x1f\U000e0001"}),
    "and its raw strings": (r'{"a": r"\tau \\ \nu"}', {"a": r"\tau \\ \nu"}),
    "unless they may be escaped as well": (r'{"a": r"\\d+\\.x"}', AMBIGUOUS),
    "comments": ('{"a": 1, // one\n /* no */ "b": 2}', {"a": 1, "b": 2}),
    "a raw newline is kept, to the last": ('{"a": "x\ny\n",}', {"a": "x\ny\n"}),
    "an unknown escape keeps its backslash": (r'{"a": "\d+\.\'"}', {"a": r"\d+\.'"}),
    "so does a slash beside one": (r'{"a": "s/\/lib\.old//"}', {"a": r"s/\/lib\.old//"}),
    "but not where every slash is escaped": (r'{"a": "\/lib\/\d"}', {"a": r"/lib/\d"}),
    "an escaped apostrophe beside a bare one has two readings": (r"""{"a": "print('it\'s')"}""", AMBIGUOUS),
    "a Windows path keeps every one": (r'{"a": "C:\users\tom\new"}', {"a": r"C:\users\tom\new"}),
    "also with spaces": (r'{"a": "cd C:\Program Files (x86)\new"}', {"a": r"cd C:\Program Files (x86)\new"}),
    "also beside another": (r'{"a": "copy C:\temp\new D:\data"}', {"a": r"copy C:\temp\new D:\data"}),
    "a leaked tag before the brace": ('{"a": "x"</parameter>}', {"a": "x"}),
    "valid JSON is never read as one": (r'"{\"a\": \"C:\\new\"}"', {"a": "C:\new"}),
    "nor is a character's code": (r'{"a": "C:\u00e9t",}', {"a": "C:ét"}),
    "double encoding": (r'"{\"a\": 1}"', {"a": 1}),
    "the same object twice": ('{}{"a": 1}{"a": 1}', {"a": 1}),
    "a brace missing after a string": ('{"a": "x"', {"a": "x"}),
    "but not while a member is owed": ('{"b": "x"', UNFINISHED),
    "a cut string is not closed": ('{"a": "rm -rf /tmp/build', UNFINISHED),
    "nor a number": ('{"a": 10', UNFINISHED),
    "also where only markup follows it": ('{"a": 10 </parameter>', UNFINISHED),
    "or follows an item of an array": ('{"a": [{"b": "x"</parameter>', UNFINISHED),
    "nor an array": ('{"a": ["x"', UNFINISHED),
    "a quote inside a value has two readings": ('{"a": "print("}")", "n": 1}', AMBIGUOUS),
    "an expression is not worked out": ('{"a": 2*3}', AMBIGUOUS),
    "a leading zero is not dropped": ('{"a": 01234}', AMBIGUOUS),
    "two objects are not merged": ('{"a": 1}{"a": 2}', SEVERAL),
    "a key twice is no choice to make": ('{"a": 1, "a": 2}', KEY_TWICE),
    "also deep in a sound part": ('{"a": [{"b": 1, "b": 2}],}', KEY_TWICE),
    "a key twice with one value is harmless": ('{"a": 1, "a": 1.0,}', {"a": 1}),
    "slashes glued to a value are no comment": ('{"a": 100//n\n}', AMBIGUOUS),
    "nor is a division with spaces": ('{"a": 100 // 3\n}', AMBIGUOUS),
    "nor the rest of an address": ('{"a": "https:"//example.org\n}', AMBIGUOUS),
    "a remark after a number is one": ('{"a": 100 // 3 at most\n}', {"a": 100}),
    "a raw string has no backspace": (r'{"a": "\bfoo\b\s*\("}', {"a": r"\bfoo\b\s*\("}),
    "nor a tab in its formula": (r'{"a": "\alpha \times \frac{1}{2}"}', {"a": r"\alpha \times \frac{1}{2}"}),
    "nor a line end in its pattern": (r'{"a": "\d+[^\n]*"}', {"a": r"\d+[^\n]*"}),
    "but raw code keeps its lines": (
        r'{"a": "import re\nre.compile(\"\bx\s\")"}',
        {"a": 'import re\nre.compile("\\bx\\s")'},
    ),
    "nor in a quoted part of a command": (r"""{"a": "sed 's/\s/\n/g' f"}""", {"a": r"sed 's/\s/\n/g' f"}),
    "nor in a relative path": (r'{"a": "cd ..\src\new"}', {"a": r"cd ..\src\new"}),
    "a line end that may be a command is in doubt": (r'{"a": "\alpha \nsim"}', AMBIGUOUS),
    "with a doubled backslash it was not raw": (r'{"a": "\\d\b\s"}', AMBIGUOUS),
    "a letter and a colon are no drive": (r'{"a": "A:\nyes\nno",}', {"a": "A:\nyes\nno"}),
    "a quote token may close a plain quote": ('{"a": "ls<|"|>, "b": 1}', {"a": "ls", "b": 1}),
    "a stray token on the next line goes": ('{"a": 1}}\n/details/\n', {"a": 1}),
    "a member there does not": ('{"a": 1}\nb=2', AMBIGUOUS),
}


@pytest.mark.parametrize(("raw", "result"), RULES.values(), ids=list(RULES))
def test_repair_takes_only_the_one_reasonable_reading(raw, result):
    assert repair(raw, SCHEMA) == result
