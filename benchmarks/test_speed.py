"""CPU time with no socket. The contenders for a stream run back to back, so a busy machine slows them alike."""

import asyncio

import pytest

from benchmarks.contenders import CONTENDERS, GROWING
from benchmarks.litellm_peer import cpu_seconds
from benchmarks.token_ids import ANSWERS, WAYS, PlayedVllm, spoken
from benchmarks.workloads import REPLIES, SIZE, workload

RUNS = [
    (stream, scale, contender)
    for stream in REPLIES
    for scale, contenders in ((1, CONTENDERS), (10, GROWING))
    for contender in contenders
    if contender != "json_repair" or stream == "broken arguments"
]


@pytest.fixture
def runner():
    with asyncio.Runner() as runner:
        yield runner


def measure(benchmark, run, key, chunks, rounds):
    benchmark.group = f"{key[0]}, {key[1]}x"
    benchmark.extra_info.update(key=key, chunks=chunks)
    assert benchmark.pedantic(run, rounds=rounds) in ("stop", "tool_calls")


@pytest.mark.benchmark(timer=cpu_seconds)
@pytest.mark.parametrize(("stream", "scale", "contender"), RUNS)
def test_reading(benchmark, runner, lap, stream, scale, contender):
    body, parts = workload(stream, SIZE * scale)
    read = CONTENDERS[contender](parts, body)
    measure(benchmark, lambda: runner.run(read()), (stream, scale, contender), len(parts), 3 if scale == 1 else 1)


@pytest.mark.benchmark(timer=cpu_seconds)
@pytest.mark.parametrize(("way", "with_ids"), WAYS)
@pytest.mark.parametrize("answer", ANSWERS)
def test_reading_token_ids(benchmark, runner, lap, answer, way, with_ids):
    server = PlayedVllm(answer)
    read, chunks = WAYS[way, with_ids](server), len(spoken(answer, with_ids=True))
    runner.run(read())
    measure(benchmark, lambda: runner.run(read()), (answer, 1, f"{way} with ids" if with_ids else way), chunks, 3)
    assert server.gave_ids == server.detokenized == with_ids


@pytest.mark.benchmark(timer=cpu_seconds)
@pytest.mark.parametrize("stream", REPLIES)
def test_reading_with_litellm(benchmark, litellm, stream):
    """It has one lap, since a round takes it about a second."""
    body, parts = workload(stream, SIZE)
    litellm("load", body, parts)
    measure(benchmark, lambda: litellm("finish_reason"), (stream, 1, "LiteLLM"), len(parts), 2)
