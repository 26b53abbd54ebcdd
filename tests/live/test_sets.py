import json

import pytest
from typer.testing import CliRunner

from streamkit.cli import build
from streamkit.live.evaluation.sets import read_set
from streamkit.testing import Reply
from streamkit.wire.recording import Recording
from tests.support import ROOT

CSV = 'name,user,calls,says,max_steps\nboth,"Rain, or a café?",a|b,17,2\n'

CASE = {"name": "both", "user": "Rain, or a café?", "calls": ["a", "b"]}
ASKED = {"role": "User ", "content": CASE["user"]}
SHEET = "sep=;\nMy set;;\nName;USER;Calls;Says;Max steps;\n;;\nboth;Rain, or a café?;a | b;17;2;\n"

SAVED_AS = {
    "JSON Lines": json.dumps(CASE | {"says": 17, "max_steps": 2}).encode() + b"\r\n\r\n",
    "a role in capitals": json.dumps(CASE | {"user": None, "messages": [ASKED], "says": 17, "max_steps": 2}).encode(),
    "a BOM and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's plain CSV": CSV.encode("cp1252"),
    "PowerShell's UTF-16": CSV.replace("\n", "\r\n").encode("utf-16"),
    "an array, as from ConvertTo-Json": json.dumps([CASE | {"says": 17, "max_steps": 2}], indent=4).encode("utf-16"),
    "a lone object, likewise": json.dumps(CASE | {"says": 17, "max_steps": 2}, indent=4).encode("utf-16"),
    "a comment": b"// My set\n" + json.dumps(CASE | {"says": 17, "max_steps": 2}).encode(),
    "a code fence around it": f"```csv\n{CSV}```\n".encode(),
    "two files joined": "\n".encode("utf-8-sig") + json.dumps(CASE | {"says": 17, "max_steps": 2}).encode("utf-8-sig"),
    "a list as one string": json.dumps(CASE | {"calls": "a, b", "says": "17|", "max_steps": 2}).encode(),
    "tabs": "name\tuser\tcalls\tsays\tmax_steps\nboth\tRain, or a café?\ta|b\t17\t2".encode(),
    "semicolons, a title and empty rows": SHEET.encode(),
}


@pytest.mark.parametrize("data", SAVED_AS.values(), ids=list(SAVED_AS))
def test_a_set_reads_the_same_however_it_was_saved(data, tmp_path):
    (tmp_path / "set").write_bytes(data)
    [case] = read_set(tmp_path / "set")
    assert case.messages == [{"role": "user", "content": "Rain, or a café?"}]
    assert (case.name, case.calls, case.says, case.max_steps) == ("both", ("a", "b"), ("17",), 2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"user,says\nRain, or sun?,17", "line 2: a cell has no heading"),
        (b"user,say\n\nRain?,17", "line 3: 'say' is no field"),
        (b'user\n"Rain?\nSun?', "line 2: unexpected end"),
        (b'{"user": "a", "nevr_says": "b"}', "line 1: .* Write 'never_says'"),
        (CSV.encode("utf-16")[:-1], "is damaged"),
        (b"question,says\nRain?,17", "line 1: .* a heading row that has `user`"),
        (b'{"user": "a", "User": "b"}', "line 1: two fields are named user"),
        (b'{"user": "a"}\n{"user": "b",}', "line 2: that is not JSON"),
        (b'{"messages": [{"role": "human", "content": "a"}]}', "line 1: 'human' is no role"),
        (b'{"user": "a", "says": "b", "says": "c"}', "line 1: two fields are named says"),
        (b'{"user": "a", "says": [" "]}', "line 1: an empty text"),
        (b"user,calls,never_calls\na,find,*", "line 2: the tool 'find' is both expected and forbidden"),
        (b"user,says\na,['b']", "line 2: that is not JSON"),
        (b"user,says,never_says\na,Degrees,degree", "line 2: the text 'degree' is both"),
        (b"user,says,says_only\na,bye,Hello", "line 2: it cannot say 'bye' and only"),
        (b'[\n{"user":\n"a"},\n\n"b"]', "line 5: .* must be one whole JSON object"),
        (b'[\n{"user": "a"},\n{"user": "b"}', "line 3: that is not one JSON array"),
        (b'{\n"user": "a"\n}\n{\n"user": "b"\n}', "line 4: that is not one JSON array or object"),
        (b'"user","never_says"\n"a","System.Object[]"', "line 2: PowerShell's Export-Csv"),
        (b"user,says\na,System.Collections.Generic.List`1[System.String]", "line 2: PowerShell's Export-Csv"),
        (b"\r\n", "has no cases"),
        (b"user,max_steps\na,many", "line 2: Expected `int"),
        (b"name,user\na,b\na,c", "line 3: another case is named"),
    ],
)
def test_a_doubtful_set_names_the_line_and_the_cause(data, message, tmp_path):
    (tmp_path / "set").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        read_set(tmp_path / "set")


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "set").write_text(text, "utf-8")
        return read_set(tmp_path / "set")

    return read


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ('"[ ""a|b"", 7]"', ("a|b", "7")),
        ('"[17, 9]"', ("17", "9")),
        ("[]", ()),
        ("System.Object", ("System.Object",)),
        ('"[""System.Object[]""]"', ("System.Object[]",)),
        ("[1]", ("[1]",)),
        ('"a\nb"', ("a", "b")),
    ],
)
def test_a_list_in_a_cell(read, cell, items):
    assert read(f"user,says\nHi.,{cell}")[0].says == items


WARNINGS = {
    "a column of one's own is named once": (b"user,category,notes\na,b,c\nd,e,f", "Ignoring 'category', 'notes'."),
    "an encoding that was assumed is named": ("user\nCafé?".encode("cp1252"), "read as Western European"),
}


@pytest.mark.parametrize(("data", "words"), WARNINGS.values(), ids=list(WARNINGS))
def test_what_was_ignored_or_assumed_is_said(data, words, tmp_path):
    (tmp_path / "set").write_bytes(data)
    warnings = []
    assert read_set(tmp_path / "set", warnings.append)
    assert [words in line for line in warnings] == [True]


@pytest.mark.parametrize("question", ["§§§¤¤¤±±±", "Ã©", "# coding: latin-1 é", "word " * 30_000 + "é"], ids=range(4))
def test_odd_or_long_text_in_utf_8_stays_as_it_is(read, question, caplog):
    assert (read(f"user\n{question}")[0].messages[0]["content"], caplog.text) == (question, "")


@pytest.mark.parametrize(("question", "encoding"), [("Погода?", "cp1251"), ("天气怎么样", "gbk")])
def test_another_script_in_its_own_encoding_is_not_misread(tmp_path, question, encoding):
    (tmp_path / "set").write_text(f"user\n{question}", encoding)
    with pytest.raises(ValueError, match="in UTF-8"):
        read_set(tmp_path / "set")


def test_a_question_may_look_like_a_comment_or_hold_a_fence(read):
    assert [case.name for case in read('user\n# one\n"a\n```\nb\n```\n"')] == ["# one", "a\n```\nb\n```"]


def test_unnamed_cases_keep_their_names_when_rows_move(read):
    questions = ["Hi.,a", "Hi.,b", "Long. " * 20 + "One?", "Long. " * 20 + "Two?"]
    first, moved = (
        {case.name: case for case in read("\n".join(["user,says", *rows]))} for rows in (questions, questions[::-1])
    )
    assert (first, len(first), list(first)[:2]) == (moved, 4, ["Hi.", "Hi. (2)"])


def cases_of(folder):
    return CliRunner().invoke(build(["cases", "compare"]), ["cases", str(folder)], catch_exceptions=False).stdout


def test_saved_exchanges_become_a_set(read):
    cases = read(cases_of(ROOT / "streamkit/cli/recordings"))
    assert [case.calls for case in cases] == [("search",), ("get_weather",), (), *[("get_weather",)] * 3]
    assert {case.messages[-1]["role"] for case in cases} == {"user"}


def test_a_saved_mistake_is_not_expected_and_its_text_can_be_read(read, tmp_path):
    request = {"messages": [{"role": "user", "content": "Café?\x9b"}], "stream": True}
    body = b"".join(Reply(calls=[("invented", {})])._parts(request))
    (tmp_path / "saved.sse").write_bytes(Recording(body=body, request=request).to_bytes())
    written = cases_of(tmp_path)
    [case] = read(written)
    assert (case.calls, case.never_calls, case.messages) == ((), (), request["messages"])
    assert r"Café?\u009b" in written
