"""Escapes that a model meant as backslashes, beside those that it meant as JSON reads them."""

import json

import pytest

from streamkit.arguments import evidence
from streamkit.arguments.backslashes import reread
from streamkit.arguments.repair import repair


def user(text):
    return {"role": "user", "content": text}


def result(text):
    return {"role": "tool", "tool_call_id": "c1", "content": text}


def value_of(body, *messages):
    text = f'{{"v": "{body}"}}'
    rereading = reread(text, messages)
    return repair(rereading.text if rereading else text, None)["v"]


def as_json_reads(body):
    return json.loads(f'"{body}"')


TELLING = {
    "a path": r"C:\temp\new.txt",
    "with one folder": r"D:\new",
    "with spaces": r"E:\tools\new folder\notes.txt",
    "inside a command": r"type C:\new\table.txt",
    "from here": r".\tests\notes.txt",
    "from anywhere": r"src\bin\tools",
    "TeX": r"\theta \times \rho",
    "with commands that are not listed": r"\frac{a}{b} \nmid c \tag{1}",
    "with an accent": r"\text{G\"odel}",
    "a short command between dollars": r"the rate $\nu$",
    "or between spaces": r"x \to 0",
    "word boundaries": r"\b(north|south)\b",
    "a backspace before a letter": r"\bfoo",
}


@pytest.mark.parametrize("body", TELLING.values(), ids=list(TELLING))
def test_a_telling_shape_keeps_its_backslashes_with_no_evidence(body):
    assert value_of(body, user("Go on.")) == body


HEALTHY = {
    "lines": r"milk\neggs",
    "a list of files": r"a.txt\nb.txt",
    "lines after a letter and a colon": r"A:\nyes\nno",
    "lines after a drive": r"On drive C:\nnotes\nnames.txt",
    "a line that begins with one letter": r"Ciao \ne grazie",
    "columns": r"id\top\text",
    "a column after a label": r"X:\tten",
    "an indented block": r"buildscript {\n\text{\n\t}",
    "real controls": r"ok \b\f\r\t",
    "two backspaces": r"abc\b\bd",
    "a path that is escaped": r"C:\\new\\table.txt",
    "TeX that is escaped": r"\\frac{a}{b}\n\\theta",
    "a character's code": r"C:\u00e9t\u00e9",
}


@pytest.mark.parametrize("body", HEALTHY.values(), ids=list(HEALTHY))
def test_other_escapes_are_read_as_json_does(body):
    assert value_of(body, user("Go on.")) == as_json_reads(body)


def test_tex_that_was_not_escaped_keeps_its_lines():
    assert value_of(r"\begin{proof}\nLet \theta be small.\n\tDone.") == "\\begin{proof}\nLet \\theta be small.\n\tDone."


COPIED = {
    # rule: a message, what the model writes, and the value
    "a share": (user(r"Read \\nas\team\rota.txt"), r"\\nas\team\rota.txt", r"\\nas\team\rota.txt"),
    "of which only the start was missed": (user(r"Read \\nas\a1\b2"), r"\\nas\\a1\\b2", r"\\nas\a1\b2"),
    "a row's end": (user(r"Render a \\ b \quad c"), r"a \\ b \\quad c", r"a \\ b \quad c"),
    "a pair beside an illegal escape": (user(r"Match \\(\w)"), r"\\(\w)", r"\\(\w)"),
    "any escape beside an illegal one": (user(r"Match \w+ \nfoo"), r"\w+ \nfoo", r"\w+ \nfoo"),
    "a word in a new line": (user(r"How big is C:\new\notes.txt?"), r"dir C:\new\notes.txt", r"dir C:\new\notes.txt"),
    "a path in the user's quotes": (user(r'Open "C:\temp\new.txt".'), r"C:\temp\new.txt", r"C:\temp\new.txt"),
    "a path in a JSON result": (
        result(json.dumps([r"C:\new\notes.txt"])),
        r"cd C:\new\notes.txt",
        r"cd C:\new\notes.txt",
    ),
    "in a long one": (result(json.dumps([r"C:\temp\new.txt"] * 999)), r"C:\temp\new.txt", r"C:\temp\new.txt"),
    "in content parts": (user([{"type": "text", "text": r"Is a \ne b?"}]), r"a \ne b", r"a \ne b"),
}


@pytest.mark.parametrize(("message", "body", "value"), COPIED.values(), ids=list(COPIED))
def test_an_escape_is_read_as_the_messages_show_it(message, body, value):
    assert value_of(body, message) == value


PAGES = "one\n\fpage two\n"
GUARDS = {
    # rule: a message, and what the model writes
    "the decoded form wins over a telling shape": (result(PAGES), r"\fpage two"),
    "also in JSON": (result(json.dumps({"content": PAGES})), r"\fpage two"),
    "in JSON within JSON": (result(json.dumps([json.dumps([PAGES])])), r"\fpage two"),
    "across a line's number": (result("  1\tC:\n  2\tnone\ttrue.txt"), r"C:\nnone\ttrue.txt"),
    "in a repr": (result(repr(PAGES)), r"\fpage two"),
    "in JSON that is cut": (result(json.dumps(PAGES)[2:-1]), r"\fpage two"),
    "far from any quote or line break": (result(json.dumps(f"{'x ' * 999}\fpage {'y ' * 999}")), r"\fpage"),
    "in a past call": (
        {"role": "assistant", "tool_calls": [{"function": {"arguments": json.dumps([PAGES])}}]},
        r"\fpage",
    ),
    "in a result that comes as a user's message": (user(json.dumps({"content": PAGES})), r"\fpage two"),
    "the user has escaped it already": (user(r"Open \\nas\\team"), r"\\nas\\team"),
    "an edit may begin inside a share": (result(r"root=\\nas\team"), r"\\nas\\team"),
    "two readings fit": (user(r"Is it \\nas\a1\b2 or \\nas\\a1\b2?"), r"\\nas\\a1\\b2"),
    "another escape may be a copy too": (user(r"Put \frac{a}{b}\nfoo there"), r"\frac{x}{b}\nfoo"),
}


@pytest.mark.parametrize(("message", "body"), GUARDS.values(), ids=list(GUARDS))
def test_what_may_be_escaped_properly_is_left_alone(message, body):
    assert value_of(body, message) == as_json_reads(body)


def test_an_edit_may_change_an_escape_on_purpose():
    assert reread(r'{"old": "a\\theta", "new": "a\theta"}', [result(r"a\theta")]) is None


def test_one_open_doubt_leaves_the_whole_call_alone():
    messages = [result("copy C:\\temp\\new.txt\n")]
    assert reread(r'{"old": "C:\temp\new.txt", "new": "x"}', messages)
    assert reread(r'{"old": "C:\temp\new.txt", "new": "\\nas\team\new.txt"}', messages) is None


def test_only_backslashes_are_added_and_the_evidence_is_told():
    text = r'{ "n": 19.90, "v" : "\u00e9 \frac{a}{b}", }'
    assert reread(text, []) == (text.replace(r"\f", r"\\f"), False)
    assert reread(text, [user(r"Use \frac")]) == (text.replace(r"\f", r"\\f"), True)


def test_a_raw_string_and_one_between_quote_tokens_have_no_escapes():
    assert reread(r'{"v": r"\theta"}', []) is None
    assert reread(r'{v:<|"|>C:\temp\new.txt<|"|>}', []) is None


class Untouchable(list):
    def __reversed__(self):
        raise AssertionError("The messages were read.")


def test_a_call_with_no_doubt_never_looks_at_the_messages():
    assert reread(json.dumps({"v": 'print("a\\tb")\n\tC:\\new'}), Untouchable()) is None
    with pytest.raises(AssertionError, match="were read"):
        reread(r'{"v": "\theta"}', Untouchable())


def test_many_doubts_in_a_long_history_decode_only_a_little_of_it(monkeypatch):
    paths = [rf"C:\temp\run{number}.log" for number in range(2000)]
    sizes, decoded = [], evidence.decoded
    monkeypatch.setattr(evidence, "decoded", lambda text, *escape: sizes.append(len(text)) or decoded(text, *escape))
    text = json.dumps({"v": paths}).replace("\\\\", "\\")
    assert json.loads(reread(text, [result(json.dumps(paths * 20))]).text) == {"v": paths}
    assert 0 < sum(sizes) < 300_000


@pytest.mark.parametrize("sentence", ["Open {}.", "Is `{}` there?"])
def test_a_path_that_the_user_typed_is_no_evidence_of_a_line_break(sentence):
    assert value_of(r"C:\nginx", user(sentence.format(r"C:\nginx"))) == r"C:\nginx"
    assert value_of(r"C:\nginx", user(sentence.format("C:\nginx"))) == "C:\nginx"


@pytest.mark.parametrize("typed", [r"F:\tools", r"dir D:\tools"])
def test_a_short_path_is_kept_only_if_the_messages_show_it(typed):
    assert value_of(typed, user(f"Try {typed} now")) == typed
    assert value_of(typed, user("Try it")) == json.loads(f'"{typed}"')
