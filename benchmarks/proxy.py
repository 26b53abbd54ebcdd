"""The proxy under load, beside no proxy and LiteLLM's: python -m benchmarks.proxy [--litellm PATH]

One process plays both the upstream and the clients, so a chunk's delay is read from one clock.
"""

import argparse
import asyncio
import json
import os
import re
import resource
import secrets
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import uvloop

from benchmarks.workloads import REQUEST
from gpu_ci.processes import free_port, running
from streamkit.testing.replies import DONE, chunk, event

CHUNKS_PER_SECOND = 5
KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM does not start without one
WORD = re.compile(rb"w(\d+)t(\d+)")


async def upstream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Each word holds its number and the time at which it was sent."""
    with closing(writer):
        head = await reader.readuntil(b"\r\n\r\n")
        if not head.startswith(b"POST"):  # LiteLLM asks for the models
            return
        request = json.loads(await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1])))
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")
        writer.write(event(chunk({"role": "assistant", "content": ""})))
        template, start = event(chunk({"content": " w%dt%d"})), time.monotonic()
        for number in range(request["max_tokens"]):
            await asyncio.sleep(start + number / CHUNKS_PER_SECOND - time.monotonic())
            writer.write(template % (number, time.monotonic_ns()))
        writer.write(event(chunk({}, "stop")) + DONE)


@dataclass
class Load:
    delays: list[float] = field(default_factory=list)
    intact: int = 0

    async def client(self, port: int, words: int, wait: float) -> None:
        await asyncio.sleep(wait)
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        body = json.dumps(REQUEST | {"model": "m", "max_tokens": words}).encode()
        head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n"
        head += f"authorization: Bearer {KEY}\r\n".encode()
        writer.write(head + b"connection: close\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))
        numbers, finished = [], False
        with closing(writer):
            while line := await reader.readline():
                if word := WORD.search(line):
                    self.delays.append((time.monotonic_ns() - int(word[2])) / 1e6)
                    numbers.append(int(word[1]))
                finished |= b'"stop"' in line
        self.intact += finished and numbers == list(range(words))


async def measure(name: str, port: int, process: psutil.Process | None, streams: int, seconds: int) -> str:
    """CPU and delays count only while all streams are open, so the cost of opening them is left out."""
    load, ramp = Load(), 2 + streams / 250
    words = int((ramp + seconds + 2) * CHUNKS_PER_SECOND)
    clients = asyncio.gather(*(load.client(port, words, ramp * n / streams) for n in range(streams)))
    await asyncio.sleep(ramp + 1)
    first, cpu = len(load.delays), sum(process.cpu_times()[:2]) if process else 0
    await asyncio.sleep(seconds)
    delays = load.delays[first:]
    cost = "| |"
    if process:
        per_chunk = (sum(process.cpu_times()[:2]) - cpu) / len(delays) * 1e6
        cost = f"| {per_chunk:.0f} | {process.memory_info().rss / 1e6:.0f}"
    await clients
    percentiles = statistics.quantiles(delays, n=100)
    return f"| {streams:,} | {name} | {load.intact:,} | {percentiles[49]:.2f} | {percentiles[98]:.1f} {cost} |"


async def main(litellm: str | None, seconds: int) -> None:
    server = await asyncio.start_server(upstream, "127.0.0.1", 0, backlog=2048)
    direct = server.sockets[0].getsockname()[1]
    url = f"http://127.0.0.1:{direct}/v1"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        contenders = {"no proxy": (direct, None)}

        def start(name: str, command: list[str], health: str) -> None:
            port = free_port()
            health_url = f"http://127.0.0.1:{port}{health}"
            process = stack.enter_context(running([*command, "--port", str(port)], health_url, folder / f"{name}.log"))
            contenders[name] = port, psutil.Process(process.pid)

        start("streamkit", [sys.executable, "-m", "streamkit", "serve", "--upstream", url], "/healthz")
        if litellm:
            os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or it fetches prices as it starts
            os.environ["LITELLM_MASTER_KEY"] = KEY
            model = {
                "model_name": "m",
                "litellm_params": {"model": "hosted_vllm/m", "api_base": url, "api_key": "none"},
            }
            (config := folder / "litellm.yaml").write_text(json.dumps({"model_list": [model]}))
            start("LiteLLM", [litellm, "--config", str(config), "--host", "127.0.0.1"], "/health/liveliness")

        print("| Streams | Through | Intact | Delay p50, ms | p99, ms | CPU per chunk, µs | Memory, MB |")
        print("|--:|---|--:|--:|--:|--:|--:|")
        for streams in (100, 1000):
            for name, (port, process) in contenders.items():
                if (name, streams) != ("LiteLLM", 1000):  # more than one core can carry
                    print(await measure(name, port, process, streams, seconds), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", metavar="PATH", help="the litellm command, from an environment of its own")
    parser.add_argument("--seconds", type=int, default=15)
    options = parser.parse_args()
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 65536), hard_limit))
    uvloop.run(main(options.litellm, options.seconds))
