import pytest

from streamkit import DropRepeatedText
from tests.support import after_step, failure, kinds_of, native, run, said, sse

RULES = {
    # rule: the previous step, this one, what is left (None for all of it)
    "a repeat goes": ("Let me look.", "Let me look.", ""),
    "every leading copy goes": ("Let me look.", "Let me  look.\nLet me look. It is 18.", "It is 18."),
    "a glued sentence stays": ("Let me look.", "Let me look.It is 18.", "It is 18."),
    "a line end counts": ("Looking", "Looking\nIt is 18.", "It is 18."),
    "a sentence that only begins the same stays": ("Looking", "Looking good.", None),
    "a number that goes on stays": ("It is 18.", "It is 18.5 now.", None),
    "a name that goes on stays": ("See example.", "See example.org", None),
    "a longer word stays": ("1", "11", None),
    "other words of the same letters stay": ("It is now here.", "It is nowhere.", None),
    "a Chinese sentence needs no space": ("好的。", "好的。2个结果", "2个结果"),
    "other white space changes nothing": ("Let me\nlook.", "\n Let me\n look. Yes.", "Yes."),
    "a word that is split stays": ("Let me look.", "Let me lo ok.", None),
    "a part stays": ("Let me look. Wait.", "Let me look.", None),
}


@pytest.mark.parametrize(("previous", "written", "left"), RULES.values(), ids=list(RULES))
def test_alone(previous, written, left):
    assert said(written, after_step(previous), pipeline=DropRepeatedText())[0] == (written if left is None else left)


def test_a_whole_repeat_can_be_kept_unless_calls_follow():
    keep, request = DropRepeatedText(whole=False), after_step("Hi.")
    step = run(sse("Hi."), request, pipeline=keep)
    assert (step.text, kinds_of(step)) == ("Hi.", ["repeated_step"])
    assert run(sse("Hi.", native("get_time", "{}")), request, pipeline=keep).text == ""


def test_held_text_is_delivered_before_an_error():
    assert failure(sse("Let me", finish=None), after_step("Let me look.")).partial.text == "Let me"
