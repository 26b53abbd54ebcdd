import pytest

from streamkit.markdown import ends_in_code, unfenced, without_code

PROSE = {
    # rule: the text, its words outside code
    "a span is code": ("a `b` c", "a c"),
    "a longer run holds a shorter one": ("a ``b ` c`` d", "a d"),
    "a span ends with its paragraph": ("a `b\n\nc", "a c"),
    "a fence does not": ("a\n```\nb\n\nc\n```\nd", "a d"),
    "tildes make a fence": ("~~~\nb\n~~~\nd", "d"),
    "but no span": ("a ~b~ c", "a ~b~ c"),
    "a run with a label closes no fence": ("```\na\n```py\nb\n```\nc", "c"),
    "a fence needs no closer": ("a\n```\nb", "a"),
    "an element is code": ("a <pre>b\n\nc</pre> d <!-- e --> f", "a d f"),
    "a tag that nothing closes is only named": ("a <pre> b", "a <pre> b"),
}


@pytest.mark.parametrize(("text", "words"), PROSE.values(), ids=list(PROSE))
def test_without_code(text, words):
    assert without_code(text).split() == words.split()


def test_ends_in_code():
    assert ends_in_code("So:\n```\n")
    assert ends_in_code("It is `")
    assert not ends_in_code("So:\n```\na\n```\n")


@pytest.mark.parametrize("text", ['```json\n["```"]\n```\n', '~~~~ JSON\n["```"]\n~~~~', ' ```["```"]```'])
def test_a_fence_that_is_the_whole_text_goes(text):
    assert unfenced(text) == '["```"]'


def test_its_closer_may_be_missing():
    assert unfenced("```json\n[1]") == "[1]"


@pytest.mark.parametrize("text", [" [1] ", "So:\n```\n[1]\n```", "```\n[1]\n```\nSee?", "`[1]`"])
def test_other_text_keeps_its_fence(text):
    assert unfenced(text) == text
