"""The proxy on real sockets, beside nginx, vllm-router and LiteLLM. Each is started afresh for each measurement."""

import argparse
import asyncio
import shutil
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import NamedTuple

import uvloop

from benchmarks.coding_agent import agent_request
from benchmarks.delay import TEXTS
from benchmarks.load import MARK, Load, http_request
from benchmarks.page import median_and_range, publish, table
from benchmarks.proxies import Running, allow_many_connections, started
from benchmarks.workloads import CHAT, request_on
from streamkit.testing.replies import tokens

PEERS = {"vllm-router": "vllm-router", "nginx": "nginx", "LiteLLM": "litellm"}
"""With the name of each one's command."""
BASELINE = "vllm-router"
SAMPLES = {
    "prose": ("english", "french-and-german"),
    "mixed": ("markdown", "python", "html", "json", "maths", "typescript"),
}
OPEN_REQUESTS = 50
SECONDS_OF_REQUESTS = 3
MOST_STREAMS_FOR_LITELLM = 100  # More would take more than its one core.


class Row(NamedTuple):
    proxy: str
    text: str = "prose"
    route: str = CHAT
    with_ids: bool = False

    @property
    def label(self) -> str:
        if self.with_ids:
            return f"{self.proxy}, with token ids"
        return self.proxy if self.route == CHAT else f"{self.proxy}, {self.route.title()}"


AGENT_ROWS = [Row("streamkit"), Row("streamkit", with_ids=True), *map(Row, PEERS)]
STREAM_ROWS = [
    *AGENT_ROWS,
    Row("streamkit", "mixed"),
    Row(BASELINE, "mixed"),
    Row("streamkit", "mixed", "responses"),
    Row("streamkit", "mixed", "messages"),
]


class Figures(NamedTuple):
    cpu: float
    """Microseconds for a chunk, or milliseconds for a request."""
    memory: float
    """Megabytes in all, or kilobytes for a request."""
    delay_p50: float = 0
    delay_p99: float = 0


Runs = dict[Row, list[Figures]]


@asynccontextmanager
async def fresh(row: Row, program: str) -> AsyncIterator[tuple[Running, Load]]:
    text = "".join(f"{TEXTS[name]}\n" for name in SAMPLES[row.text])
    load = Load(tokens(text), is_vllm=row.with_ids)
    server = await asyncio.start_server(load.serve, "127.0.0.1", 0, backlog=2048)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    with ExitStack() as stack:
        stack.callback(server.close)
        proxy = await asyncio.to_thread(stack.enter_context, started(row.proxy, url, program))
        await load.ask(proxy.port, small_request(row))  # the first request loads code
        yield proxy, load
    if load.broken:
        sys.exit(f"Through {row.label}, {load.broken} answers did not arrive intact.")
    assert bool(load.detokenized) == row.with_ids


def small_request(row: Row) -> bytes:
    return http_request(request_on(row.route, MARK), row.route)


async def streaming(row: Row, program: str, streams: int, seconds: int) -> Figures:
    """They count only while all streams are open."""
    async with fresh(row, program) as (proxy, load):
        async with load.streams_open(proxy.port, small_request(row), streams, per_second=500):
            load.delays.clear()
            load.chunks, cpu = 0, proxy.cpu_seconds()
            await asyncio.sleep(seconds)
            cpu_per_chunk = (proxy.cpu_seconds() - cpu) / load.chunks
            percentiles = statistics.quantiles(load.delays, n=100)
            figures = Figures(cpu_per_chunk * 1e6, proxy.memory() / 1e6, percentiles[49], percentiles[98])
    return figures


async def serving_an_agent(row: Row, program: str, requests: int) -> Figures:
    """The CPU time is for requests one after another, and the memory for those that are then open at once."""
    request = http_request(agent_request(MARK))
    async with fresh(row, program) as (proxy, load):
        done, deadline, cpu = 0, time.monotonic() + SECONDS_OF_REQUESTS, proxy.cpu_seconds()
        while done < requests and time.monotonic() < deadline:
            await load.ask(proxy.port, request)
            done += 1
        cpu, memory = proxy.cpu_seconds() - cpu, proxy.memory()
        async with load.streams_open(proxy.port, request, OPEN_REQUESTS, per_second=50):
            memory = proxy.memory() - memory
    return Figures(cpu / done * 1e3, memory / OPEN_REQUESTS / 1e3)


def ratio_to_baseline(row: Row, runs: Runs) -> str:
    """Each run is compared with the baseline's of the same lap, on the same text."""
    baseline = runs.get(Row(BASELINE, row.text))
    if not baseline or row.proxy == BASELINE:
        return ""
    return median_and_range([own.cpu / other.cpu for own, other in zip(runs[row], baseline, strict=True)], ".2f")


def streams_table(runs: Runs) -> str:
    rows = []
    for row, figures in runs.items():
        cpu, memory, p50, p99 = zip(*figures, strict=True)
        costs = [median_and_range(cpu, ".0f"), ratio_to_baseline(row, runs), median_and_range(memory, ".0f")]
        rows.append([row.label, row.text, *costs, f"{statistics.median(p50):.2f}", f"{statistics.median(p99):.1f}"])
    return table(["Through", "Text", "CPU per chunk, µs", f"÷ {BASELINE}", "RSS, MB", "Delay p50, ms", "p99, ms"], rows)


def agent_table(runs: Runs) -> str:
    rows = []
    for row, figures in runs.items():
        cpu = median_and_range([run.cpu for run in figures], ".1f")
        memory = statistics.median(run.memory for run in figures)
        rows.append([row.label, cpu, ratio_to_baseline(row, runs), f"{memory:,.0f}"])
    return table(["Through", "CPU per request, ms", f"÷ {BASELINE}", "Memory per open request, KB"], rows)


def installed(options: argparse.Namespace) -> dict[str, str]:
    programs = {"streamkit": sys.executable}
    for name, command in PEERS.items():
        wanted = getattr(options, command.replace("-", "_"))
        if program := shutil.which(wanted):
            programs[name] = program
        else:
            print(f"{name} is skipped: there is no command {wanted!r}. Install it, or give --{command} PATH.")
    return programs


async def main(options: argparse.Namespace) -> None:
    programs = installed(options)
    if options.streams:
        rows = [row for row in STREAM_ROWS if row.proxy in programs]
        if options.streams > MOST_STREAMS_FOR_LITELLM:
            rows = [row for row in rows if row.proxy != "LiteLLM"]
        runs: Runs = defaultdict(list)
        for row in rows * options.laps:
            runs[row].append(await streaming(row, programs[row.proxy], options.streams, options.seconds))
        publish(options.write, proxy=streams_table(runs))
    if options.requests:
        runs = defaultdict(list)
        for row in [row for row in AGENT_ROWS if row.proxy in programs] * options.laps:
            runs[row].append(await serving_an_agent(row, programs[row.proxy], options.requests))
        publish(options.write, agent=agent_table(runs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.proxy", description=__doc__)
    for command in PEERS.values():
        parser.add_argument(f"--{command}", default=command, metavar="PATH", help=f"the {command} command")
    parser.add_argument("--laps", type=int, default=5, help="how many times all the proxies take their turn")
    parser.add_argument("--streams", type=int, default=1000, help="how many are open at once")
    parser.add_argument("--seconds", type=int, default=4, help="for how long they are measured")
    parser.add_argument("--requests", type=int, default=100, help="how many of a coding agent's requests are timed")
    parser.add_argument("--write", action="store_true", help="also put the tables into docs/performance.md")
    allow_many_connections()
    uvloop.run(main(parser.parse_args()))
