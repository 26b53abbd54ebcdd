"""The lenient reader against `json`, and the encoder against the openai SDK's accumulator."""

import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

import streamkit
from fuzz.harnesses import CORPUS, HARNESSES
from streamkit.arguments.cursor import Cursor
from streamkit.arguments.lenient import Reader
from streamkit.arguments.repair import repair
from streamkit.testing.fuzzing.faults import FAULTS, single_responses
from streamkit.testing.strategies import scenarios
from tests.support import payloads

pytestmark = pytest.mark.timeout(0)

TEXT = st.text() | st.lists(
    st.sampled_from(["C:", "\\", "n", "\n", "\t", "\b", '"', "'", "a", " ", "%A%", '<|"|>'])
).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
)
ONE_WORD_PATH = re.compile(r'(?<!\\)"[C-Zc-z]:(?:\\[bfnrt][^\s"\\]+)+"')


def as_written(path):
    return path[0].replace("\\", "\\\\")


@example("A:\nB:\tYes.", False, None)
@example("Q:\nwhat about node.js", False, None)
@example("D:\nnone of these", False, None)
@example("C:\temp", False, None)
@given(VALUES, st.booleans(), st.sampled_from([None, 1]))
def test_the_lenient_reader_reads_valid_json_as_json_does(value, only_ascii, indent):
    text = json.dumps([value], ensure_ascii=only_ascii, indent=indent)
    assert json.dumps(repair(f'{{"a": {text}}}', None)) == json.dumps({"a": [value]})
    # Beside a fault, one word that opens with a drive, as "C:\temp" does, may be read as that path. Nothing else may.
    readings = [json.dumps(json.loads(text)), json.dumps(json.loads(ONE_WORD_PATH.sub(as_written, text)))]
    assert json.dumps(repair(f'{{"a": {text},}}', None)["a"]) in readings
    assert json.dumps(Reader(Cursor(text)).value()) in readings


ENDING_WELL = scenarios([name for name in single_responses() if FAULTS[name].law in ("healthy", "mending", "quoting")])


@given(ENDING_WELL.filter(lambda scenario: not scenario.recording.regenerations))  # bytes name no server to ask again
def test_the_sdk_adds_the_chunks_up_to_the_same_step(scenario):
    stream = streamkit.wrap_sync(scenario.recording.body, scenario.recording.request)
    state = ChatCompletionStreamState()
    for payload in payloads(b"".join(stream.sse())):
        state.handle_chunk(ChatCompletionChunk.model_validate(payload))
    step, [choice] = stream.result(), state.current_completion_snapshot.choices
    calls = [(call.id, call.function.name, call.function.arguments) for call in choice.message.tool_calls or ()]
    assert (choice.message.role, choice.message.content or "", choice.finish_reason) == (
        "assistant",
        step.text,
        step.finish_reason,
    )
    assert calls == [(call.id, call.name, call.arguments_json) for call in step.calls]


@pytest.mark.parametrize("name", HARNESSES)
def test_the_corpus_passes_its_harness(name):
    paths = list((CORPUS / name).iterdir())
    assert paths
    for path in paths:
        HARNESSES[name](path.read_bytes())
