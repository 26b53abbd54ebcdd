"""The law of the fast paths: with all of them off, the bytes on the wire mean the same.

No switch turns them off. They cannot apply to an event that is spelt over several lines, or that a stage has replaced.
"""

import json
from itertools import chain, zip_longest

import httpx
import pytest

import streamkit
from streamkit import Event, Limits
from streamkit.jsontext import merge
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.replies import DONE, chunk, event, tokens, usage_chunk
from tests.cases import CASES
from tests.support import CALL, REQUEST, URL, native, payloads, sse


class Nothing(Event, frozen=True):
    pass


SLOW = streamkit.default_pipeline() | (lambda event: [Nothing(), event])


def words(text, field="content"):
    return [{field: piece} for piece in tokens(text)]


def fragments(arguments, index=0, **again):
    first = {"index": index, "id": f"call{index}", "type": "function", "function": {"name": "get_weather"}}
    more = ({"index": index, "function": {"arguments": piece}, **again} for piece in tokens(arguments))
    return [{"tool_calls": [fragment]} for fragment in (first, *more)]


LYON, NICE = '{"city": "Lyon, \\"arguments\\": \\u00e9"}', '{"city": "Nice"}'
STREAMS = {
    "two calls in fragments": fragments(LYON) + fragments(NICE, 1),
    "their fragments in turns": [*chain(*zip_longest(fragments(LYON), fragments(NICE, 1), fillvalue={}))],
    "fragments that say more each time": fragments(LYON, id="call0", note=["a"]),
    "prose": words('It is "mild" in Lyon,\nand 12 °C 🙂.'),
    "white space first": words("\n \n") + words("Yes, it is."),
    "only white space": [{"content": " "}] * 4,
    "reasoning, then prose": words("Let me think now.", "reasoning") + words("It is mild."),
    "only reasoning": words("Let me think now.", "reasoning_content"),
    "a call in mid-prose": words(f"One moment, please.\n{CALL}\nThat is all."),
    "prose around a native call": [*words("One moment now."), native("get_time", "{}"), *words(" That is all.")],
    "a marker that comes to nothing": words("So a <tool is no call, and [TOOL neither."),
    "text that spells a field": [{"content": "a"}, {"content": '"content":"'}, {"content": '","x":"'}, {"content": ""}],
    "half a surrogate pair": [{"content": c} for c in ("a", "b", "\ud83d", "c", "d", "\ud83d", "\ude42", "e")],
    "an unknown field in mid-stream": [*words("One two"), {"content": " three", "audio": {"id": "a"}}, *words(" four")],
}
STREAMS |= {
    case.id: case.upstream["deltas"]
    for case in CASES[::12]
    if "deltas" in case.upstream and "regenerated" not in case.upstream
}


def chunks_of(deltas, choices):
    deltas = [{"role": "assistant", "content": ""}, *deltas]
    chunks = [chunk(delta, choice=choice) for delta in deltas for choice in range(choices)]
    return [*chunks, *(chunk({}, "stop", choice=choice) for choice in range(choices)), usage_chunk(3, 4)]


def over_several_lines(fields):
    return b"".join(b"data: %b\r\n" % line.encode() for line in json.dumps(fields, indent=1).split("\n")) + b"\r\n"


def through_transport(parts, request, **options):
    server = ScriptedServer(Reply(body=parts), Reply(status=500))
    response = httpx.Client(transport=streamkit.Transport(server, **options)).post(URL, json=request)
    return response.content if response.is_success else b"data: " + response.content


def through_wrap(parts, request, **options):
    return b"".join(streamkit.wrap_sync(parts, request, **options).sse())


def meaning(body):
    whole = {}
    for fields in payloads(body):
        for choice in fields.pop("choices", ()):
            for call in choice["delta"].get("tool_calls", ()):
                call["id"] = len(call["id"])  # a recovered call's is random
            deltas = {key: value for key, value in choice.pop("delta").items() if value}
            merge(whole, {choice["index"]: deltas}, join_text=True)
            merge(whole, {choice["index"]: {key: value for key, value in choice.items() if value}})
        merge(whole, {key: value for key, value in fields.items() if value})
    return whole


@pytest.mark.parametrize("way", [through_transport, through_wrap])
@pytest.mark.parametrize("choices", [1, 2])
def test_the_wire_means_the_same_with_every_fast_path_off(way, choices):
    for name, deltas in STREAMS.items():
        chunks, request = chunks_of(deltas, choices), REQUEST | {"n": choices}
        slowly = meaning(way([*map(over_several_lines, chunks), DONE], request, pipeline=SLOW))
        events = [*map(event, chunks), DONE]
        for size in (1, 3, len(events)):
            reads = [b"".join(events[start : start + size]) for start in range(0, len(events), size)]
            assert meaning(way(reads, request)) == slowly, (name, size)


@pytest.mark.parametrize("asker", ["the client", "streamkit"])
@pytest.mark.parametrize(
    "name", ["prose", "reasoning, then prose", "text that spells a field", "two calls in fragments"]
)
def test_so_do_chunks_with_token_ids(name, asker):
    chunks = [chunk(delta, token_ids=[n] * (n % 3)) for n, delta in enumerate([{"role": "assistant"}, *STREAMS[name]])]
    chunks.append(chunk({}, "stop", token_ids=[2]) | {"system_fingerprint": "vllm-0.35.0"})
    ids = [n for fields in chunks for n in fields["choices"][0]["token_ids"]]

    def outcome(parts):
        asked = []

        def server(request):
            asked.append(json.loads(request.content))
            return httpx.Response(200, content=iter([b"{}"] if "tokens" in asked[-1] else [*parts, DONE]))

        client = httpx.Client(transport=streamkit.Transport(httpx.MockTransport(server)))
        for _ in range(2):  # the first answer shows that the server is vLLM
            body = client.post(
                URL, json=REQUEST | ({"return_token_ids": True} if asker == "the client" else {})
            ).content
        assert asked[-1]["tokens"] == ids[:-1]
        return meaning(body)

    slowly = outcome([*map(over_several_lines, chunks)])
    assert slowly[0].get("token_ids") == (ids if asker == "the client" else None)
    assert outcome([*map(event, chunks)]) == outcome([b"".join(map(event, chunks))]) == slowly


@pytest.mark.parametrize("way", [through_transport, through_wrap])
def test_a_chunk_like_the_last_one_is_still_held_to_the_size_limit(way):
    parts = sse("One", " two", " three", "x" * 2000)
    assert meaning(way(parts, REQUEST, limits=Limits(event_size=1000)))["error"]["type"] == "limit"


@pytest.mark.parametrize("way", [through_transport, through_wrap])
def test_a_read_that_looks_whole_may_be_the_rest_of_an_event(way):
    *begun, last = sse("One", " two", " three", finish=None)
    assert meaning(way([*begun, b": a comment that ends in ", last, *sse()[1:]], REQUEST))[0]["content"] == "One two"


@pytest.mark.parametrize("opening", [b"", b": keep-alive\n\n"])
def test_the_prompts_ids_are_hidden_wherever_their_chunk_is_cut(opening):
    said = '"prompt_token_ids":[1]'
    first = opening + event(chunk({"role": "assistant", "content": said}) | {"prompt_token_ids": [10, 200, 3000]})
    rest = event(chunk({"content": "]"}, "stop")) + DONE

    def server(request):
        if request.method == "GET":
            return httpx.Response(200, json={"data": [{"id": REQUEST["model"], "owned_by": "vllm"}]})
        return httpx.Response(200, content=iter(parts))

    client = httpx.Client(transport=streamkit.Transport(httpx.MockTransport(server)))
    for cut in range(len(first) - 45, len(first)):
        parts = [first[:cut], first[cut : cut + 3], first[cut + 3 :] + rest]
        body = client.post(URL, json=REQUEST).content
        assert not any(fields.get("prompt_token_ids") for fields in payloads(body))
        assert meaning(body)[0]["content"] == f"{said}]"
