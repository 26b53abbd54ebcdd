import pytest

from streamkit.arguments.repair import Unrepairable, repair
from streamkit.arguments.schema import Schema

UNFINISHED, AMBIGUOUS, SEVERAL = Unrepairable
SCHEMA = Schema({"required": ["a"]})

RULES = {
    "a trailing comma": ('{"a": [1,],}', {"a": [1]}),
    "a missing comma": ('{"a": 1 "b": 2}', {"a": 1, "b": 2}),
    "Python's literals and quotes": ("{'a': True, 'b': None}", {"a": True, "b": None}),
    "and its escapes": (r"{'a': '\x1f\U000e0001'}", {"a": "\x1f\U000e0001"}),
    "comments": ('{"a": 1, // one\n /* no */ "b": 2}', {"a": 1, "b": 2}),
    "a raw newline is kept, to the last": ('{"a": "x\ny\n",}', {"a": "x\ny\n"}),
    "an unknown escape keeps its backslash": (r'{"a": "\d+\.\'"}', {"a": r"\d+\.'"}),
    "a Windows path keeps every one": (r'{"a": "C:\users\tom\new"}', {"a": r"C:\users\tom\new"}),
    "also with spaces": (r'{"a": "cd C:\Program Files (x86)\new"}', {"a": r"cd C:\Program Files (x86)\new"}),
    "also beside another": (r'{"a": "copy C:\temp\new D:\data"}', {"a": r"copy C:\temp\new D:\data"}),
    "a tab in a formula is in doubt": (r'{"a": "\(x \times y\)"}', AMBIGUOUS),
    "a leaked tag before the brace": ('{"a": "x"</parameter>}', {"a": "x"}),
    "valid JSON is never read as one": (r'"{\"a\": \"C:\\new\"}"', {"a": "C:\new"}),
    "nor is a character's code": (r'{"a": "C:\u00e9t",}', {"a": "C:ét"}),
    "double encoding": (r'"{\"a\": 1}"', {"a": 1}),
    "the same object twice": ('{}{"a": 1}{"a": 1}', {"a": 1}),
    "a brace missing after a string": ('{"a": "x"', {"a": "x"}),
    "but not while a member is owed": ('{"b": "x"', UNFINISHED),
    "a cut string is not closed": ('{"a": "rm -rf /tmp/build', UNFINISHED),
    "nor a number": ('{"a": 10', UNFINISHED),
    "nor an array": ('{"a": ["x"', UNFINISHED),
    "TeX has two readings": (r'{"a": "\alpha \times \frac"}', AMBIGUOUS),
    "so has a quote inside a value": ('{"a": "print("}")", "n": 1}', AMBIGUOUS),
    "an expression is not worked out": ('{"a": 2*3}', AMBIGUOUS),
    "a leading zero is not dropped": ('{"a": 01234}', AMBIGUOUS),
    "two objects are not merged": ('{"a": 1}{"a": 2}', SEVERAL),
}


@pytest.mark.parametrize(("raw", "result"), RULES.values(), ids=list(RULES))
def test_repair_takes_only_the_one_reasonable_reading(raw, result):
    assert repair(raw, SCHEMA) == result
