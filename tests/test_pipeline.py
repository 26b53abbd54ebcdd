import pytest

import streamkit
from streamkit import Extra, Failure, Finish, Pipeline, Stage, StreamError, Text, ToolCall, default_pipeline
from streamkit.testing.replies import chunk, event
from tests.support import CALL, LYON, REQUEST, calls_of, failure, kinds_of, run, sse

TWO_CHOICES = [event(chunk({"content": text}, choice=i)) for text, i in zip("abcd", (0, 1, 0, 1), strict=True)]
TWO_CHOICES += [event(chunk({}, "stop", choice=i)) for i in (0, 1)]


def shout(event):
    return event.replace(text=event.text.upper()) if isinstance(event, Text) else event


class Reverse(Stage):
    def begin(self, context):
        self.pieces = []

    def feed(self, event):
        if isinstance(event, Text):
            self.pieces.append(event.text)
        else:
            yield event

    def flush(self):
        yield Text("".join(reversed(self.pieces)))


async def number(events):
    count = 0
    async for item in events:
        yield Text(f"{(count := count + 1)}{item.text}") if isinstance(item, Text) else item


async def only_text(events):
    async for item in events:
        if isinstance(item, Text):
            yield item


@pytest.mark.parametrize("pipeline", [shout | Reverse(), Pipeline(shout, Reverse()), Pipeline() | shout | Reverse()])
def test_stages_join_in_any_way(pipeline):
    assert run(sse("a", "b"), pipeline=pipeline).text == "BA"


def test_one_pipeline_serves_streams_at_once_and_each_choice_has_its_own_state():
    pipeline = default_pipeline() | Reverse()
    first, second = (streamkit.wrap_sync(TWO_CHOICES, {"n": 2}, pipeline=pipeline) for _ in range(2))
    assert next(first) == Text("ca")
    assert [second.result(0).text, second.result(1).text, first.result(1).text] == ["ca", "db", "db"]


def test_begin_gets_the_request_and_the_profile():
    seen = []

    class Look(Stage):
        def begin(self, context):
            seen.append((context.request.model, context.profile.writes_null_as_text, context.choice))

    run(TWO_CHOICES, {"model": "google/gemma-4-31B-it", "n": 2}, pipeline=Look())
    assert seen == [("google/gemma-4-31B-it", True, 0), ("google/gemma-4-31B-it", True, 1)]


def test_flushed_text_comes_before_the_finish():
    assert list(streamkit.wrap_sync(sse("a", "b"), pipeline=Reverse())) == [Text("ba"), Finish("stop")]


def test_held_text_is_flushed_before_a_failure():
    assert failure(sse("a", "b", finish=None), pipeline=Reverse()).partial.text == "ba"


def test_a_stage_cannot_swallow_a_failure():
    assert failure(sse("a", finish=None), pipeline=lambda e: () if isinstance(e, Failure) else e).kind == "incomplete"


def test_a_stage_never_sees_the_calls_of_a_failed_step():
    seen = []
    error = failure(sse(CALL, finish="abort"), pipeline=default_pipeline() | (lambda e: seen.append(e) or e))
    assert not any(isinstance(item, ToolCall) for item in seen)
    assert (error.partial.calls, kinds_of(error.partial)) == ((), ["text_call", "withheld_call"])


def test_a_stage_can_fail_the_stream():
    def refuse(event):
        if event == Text("b"):
            raise StreamError("No b.", kind="policy")
        return event

    error = failure(sse("a", "b", "c"), pipeline=refuse)
    assert (error.kind, error.partial.text) == ("policy", "a")


def test_empty_is_judged_after_the_last_stage():
    assert failure(sse("a"), pipeline=default_pipeline() | (lambda e: () if isinstance(e, Text) else e)).kind == "empty"


def test_a_subclass_of_a_built_in_stage_sees_every_event():
    class Loud(streamkit.SurfaceErrors):
        def feed(self, event):
            return super().feed(shout(event))

    assert run(sse("a"), pipeline=default_pipeline(Loud())).text == "A"


async def coroutine(event):
    return event


MISUSES = {
    "a class": (lambda: Pipeline(Reverse), "it is a class"),
    "a coroutine function": (lambda: default_pipeline() | coroutine, "it is async"),
    "a function that makes a pipeline": (lambda: Pipeline(lambda: Pipeline()), "takes no event"),
    "a string": (lambda: default_pipeline() | "redact", "cannot be called"),
    "a stage after an async generator": (lambda: Pipeline(number, shout), "must come last"),
    "an async generator under the sync driver": (lambda: run([], pipeline=number), "needs an async driver"),
    "a function that returns nothing": (lambda: run(sse("a"), pipeline=lambda event: None), "gave NoneType"),
    "a function that returns a string": (lambda: run(sse("a"), pipeline=lambda event: "a"), "gave str"),
    "a replacement for no default": (lambda: default_pipeline(Reverse()), "replaces none"),
}


@pytest.mark.parametrize(("misuse", "message"), MISUSES.values(), ids=list(MISUSES))
def test_misuse_is_a_type_error_that_says_why(misuse, message):
    with pytest.raises(TypeError, match=message):
        misuse()


@pytest.mark.anyio
class TestAsyncGenerators:
    async def test_each_choice_gets_its_own(self):
        stream = streamkit.wrap(TWO_CHOICES, {"n": 2}, pipeline=default_pipeline() | number)
        assert [(await stream.result(choice)).text for choice in (0, 1)] == ["1a2c", "1b2d"]

    async def test_calls_pass_through_one(self):
        step = await streamkit.wrap(sse(CALL), REQUEST, pipeline=default_pipeline() | number).result()
        assert (calls_of(step), step.finish_reason) == ([LYON], "tool_calls")

    async def test_one_cannot_swallow_a_failure(self):
        with pytest.raises(StreamError, match="neither a finish reason"):
            await streamkit.wrap(sse("a", finish=None), pipeline=only_text).result()

    async def test_one_that_stops_early_closes_the_source(self):
        async def first(events):
            yield await anext(events)

        source = (part for part in sse("a", "b"))
        assert [e async for e in streamkit.wrap(source, pipeline=first)] == [Text("a"), Finish("stop")]
        assert source.gi_frame is None

    async def test_unknown_fields_pass_through_one(self):
        events = [e async for e in streamkit.wrap(sse({"refusal": "No."}), pipeline=number)]
        assert events == [Extra({"refusal": "No."}), Finish("stop")]
