"""CPU time with no socket. The contenders for a stream run back to back, so a busy machine slows them alike."""

import asyncio

import pytest

from benchmarks.contenders import CONTENDERS
from benchmarks.litellm_peer import cpu_seconds
from benchmarks.playback import playing
from benchmarks.workloads import REPLIES, SIZE, workload

ROUNDS = {1: 5, 10: 1}
RUNS = [
    (stream, scale, contender)
    for stream in REPLIES
    for scale in ROUNDS
    for contender in (*CONTENDERS, "LiteLLM")
    if contender != "json_repair" or stream == "broken arguments"
]


@pytest.fixture
def runner():
    with asyncio.Runner() as runner:
        yield runner


@pytest.mark.benchmark(timer=cpu_seconds)
@pytest.mark.parametrize(("stream", "scale", "contender"), RUNS)
def test_reading(benchmark, runner, request, lap, stream, scale, contender):
    body, parts = workload(stream, SIZE * scale)
    if contender == "LiteLLM":
        ask = request.getfixturevalue("litellm")
        ask("load", body, parts)
    else:
        read = CONTENDERS[contender](playing(parts), body)

    def run():
        return ask("finish_reason") if contender == "LiteLLM" else runner.run(read())

    benchmark.group, benchmark.extra_info["chunks"] = f"{stream}, {scale}x", len(parts)
    assert benchmark.pedantic(run, rounds=ROUNDS[scale]) in ("stop", "tool_calls")
