import pytest

import streamkit
from streamkit.testing.replies import DONE, chunk, event
from tests.support import LYON, REQUEST, calls_of, failure, native, run, sse

W, CITY = "get_weather", '{"city": "Lyon"}'
NICE, TIME = (W, {"city": "Nice"}), ("get_time", {})

FRAGMENTS = {
    # rule: each fragment's index, id, name and arguments; the calls
    "an id finds its call under a shared index": (
        [(0, "a", W, ""), (0, "b", "get_time", ""), (0, "a", None, CITY)],
        [LYON, TIME],
    ),
    "a new id on each fragment": ([(0, "a", W, ""), (0, "b", W, '{"city":'), (0, "c", W, '"Lyon"}')], [LYON]),
    "a new index on each fragment": ([(0, "a", W, ""), (1, "a", W, '{"city":'), (2, "a", W, '"Lyon"}')], [LYON]),
    "a whole name is not continued": ([(0, None, "functions.get_time", ""), (0, None, W, CITY)], [TIME, LYON]),
    "the name again after a broken object": (
        [(0, None, W, '{"city": "Lyon",}\n'), (0, None, W, '{"city": "Nice"}')],
        [LYON, NICE],
    ),
}


@pytest.mark.parametrize(("fragments", "calls"), FRAGMENTS.values(), ids=list(FRAGMENTS))
def test_fragments_are_joined(fragments, calls):
    deltas = (
        {"tool_calls": [{"index": i, "id": c, "function": {"name": n, "arguments": a}}]} for i, c, n, a in fragments
    )
    assert calls_of(run(sse(*deltas))) == calls


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (b'data: {"statusCode": 503, "message": "boom"}\n\n', "upstream"),
        (b'data: {"errors": [{"message": "boom"}]}\n\n', "upstream"),
        (b'data: {"what": "ever"}\n\n', "malformed"),
    ],
)
def test_what_is_no_chunk_fails_in_mid_stream_too(line, kind):
    error = failure([*sse("Hi", finish=None), line, DONE])
    assert (error.kind, error.partial.text) == (kind, "Hi")


@pytest.mark.parametrize("body", [b"Unauthorized", b"Error: no such model\n"])
def test_a_body_of_plain_words_is_malformed(body):
    assert failure(body).kind == "malformed"


def test_a_message_beside_an_empty_delta_is_read():
    assert run({"choices": [{"delta": {}, "message": {"content": "Hi"}, "finish_reason": "stop"}]}).text == "Hi"


def test_reasoning_that_is_mirrored_in_a_part_counts_once():
    assert run(sse({"reasoning": "Hm", "content": [{"type": "thinking", "thinking": "Hm"}]}, "a")).reasoning == "Hm"


@pytest.mark.parametrize(
    "parts",
    [
        sse(native("", "", function={"name": "get_time", "arguments": "{}", "signature": "KEPT"})),
        sse({"content": [{"type": "text", "text": "a", "annotations": ["KEPT"]}]}),
        sse({"content": [{"type": "thinking", "thinking": "a", "signature": "KEPT"}]}, "b"),
        [*sse("a", finish=None), event(chunk({}, "stop", stop_reason="KEPT")), event(chunk({}, "stop")), DONE],
    ],
)
def test_unknown_fields_survive_at_any_depth(parts):
    assert b"KEPT" in b"".join(streamkit.wrap_sync(parts, REQUEST).sse())


def test_a_line_that_is_no_field_is_skipped_only_after_the_first_payload():
    first, *rest = sse("Hi")
    assert run([first, b"upstream is warming up\n", *rest]).text == "Hi"
    assert failure([b"upstream is warming up\n", first, *rest]).kind == "malformed"
