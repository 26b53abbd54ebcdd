"""With n=2, each choice is mended by itself, and one that fails fails the response."""

import pytest

import streamkit
from streamkit.testing.replies import DONE, chunk, event
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording
from tests.support import CALL, LYON, REQUEST, calls_of, failure, kinds_of, native, served

N2 = {"n": 2}


def interleaved(first, second, finishes=("stop", "stop")):
    deltas = [[{"content": c} for c in words] if isinstance(words, str) else [words] for words in (first, second)]
    placed = sorted((place, choice) for choice in (0, 1) for place in range(len(deltas[choice])))
    chunks = [chunk(deltas[choice][place], choice=choice) for place, choice in placed]
    chunks += (chunk({}, reason, choice=choice) for choice, reason in enumerate(finishes))
    return [*map(event, chunks), DONE]


def test_each_choice_has_its_own_result():
    stream = streamkit.wrap_sync(interleaved("<think>Hm.</think>Yes.", f"Wait.{CALL}"), REQUEST | N2)
    first, second = stream.result(), stream.result(1)
    assert (first.text, first.reasoning, first.calls, first.finish_reason) == ("Yes.", "Hm.", (), "stop")
    assert (second.text, calls_of(second), second.finish_reason) == ("Wait.", [LYON], "tool_calls")
    assert (kinds_of(first), kinds_of(second)) == (["reasoning_in_text"], ["text_call"])
    with pytest.raises(ValueError, match="no choice 2"):
        stream.result(2)


def test_text_gives_one_choice():
    assert ["".join(streamkit.wrap_sync(interleaved("ab", "cd"), N2).text(i)) for i in (0, 1)] == ["ab", "cd"]


def test_both_reach_the_wire():
    body = b"".join(streamkit.wrap_sync(interleaved(CALL, f"No.{CALL}"), REQUEST | N2).sse())
    seen = read_plainly(Recording(body=body)).choices
    assert [(seen[i].text, list(seen[i].calls), seen[i].finish_reason) for i in (0, 1)] == [
        ("", ["0"], "tool_calls"),
        ("No.", ["0"], "tool_calls"),
    ]


def test_several_choices_get_no_second_try():
    stream, server = served(interleaved("Yes.", native("get_weather", '{"city": "L')), CALL, request=N2)
    with pytest.raises(streamkit.StreamError) as raised:
        stream.result(1)
    assert (raised.value.kind, len(server.requests)) == ("invalid_arguments", 1)


@pytest.mark.parametrize(
    ("parts", "kind"),
    [
        (interleaved(CALL, "a", ("stop", "abort")), "upstream"),
        (interleaved(CALL, " "), "empty"),
        (interleaved(CALL, "a")[:-2], "incomplete"),
    ],
)
def test_one_failed_choice_withholds_the_others_calls(parts, kind):
    error = failure(parts, N2)
    assert (error.kind, error.partial.calls) == (kind, ())
    assert "withheld_call" in kinds_of(error.partial)


@pytest.mark.anyio
async def test_an_async_stage_that_ends_one_choice_early_leaves_the_other_whole():
    async def until_stop(events):
        async for item in events:
            if getattr(item, "text", "") == "STOP":
                return
            yield item

    deltas = [(0, "Go."), (1, "Do "), (0, "STOP"), (1, "not."), (0, "Never read.")]
    parts = [event(chunk({"content": text}, choice=choice)) for choice, text in deltas]
    parts += [event(chunk({}, "stop", choice=choice)) for choice in (0, 1)]
    stream = streamkit.wrap(parts, N2, pipeline=until_stop)
    assert [(await stream.result(choice)).text for choice in (0, 1)] == ["Go.", "Do not."]
