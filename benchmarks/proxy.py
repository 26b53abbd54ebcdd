"""The proxy on real sockets, beside nginx, vllm-router and LiteLLM. Each is started afresh for each row."""

import argparse
import asyncio
import resource
import shutil
import statistics
import sys
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import NamedTuple

import uvloop

from benchmarks.coding_agent import agent_request
from benchmarks.load import Load, http_request
from benchmarks.page import publish, table
from benchmarks.proxies import Running, started
from benchmarks.workloads import REQUEST

PEERS = {"nginx": "nginx", "vllm-router": "vllm-router", "LiteLLM": "litellm"}
"""With the name of each one's command."""
WITH_IDS = "streamkit, with token ids"
OPEN_REQUESTS = 50
SECONDS_OF_REQUESTS = 3


class Figures(NamedTuple):
    microseconds_per_chunk: float
    megabytes: float
    private_megabytes: float
    delay_p50: float
    delay_p99: float
    intact: int


@asynccontextmanager
async def fresh(name: str, program: str) -> AsyncIterator[tuple[Running, Load]]:
    load = Load(is_vllm=name == WITH_IDS)
    server = await asyncio.start_server(load.serve, "127.0.0.1", 0, backlog=2048)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    with ExitStack() as stack:
        stack.callback(server.close)
        proxy = await asyncio.to_thread(stack.enter_context, started(name.partition(",")[0], url, program))
        await load.ask(proxy.port, http_request(REQUEST))  # the first request loads code
        yield proxy, load
    if load.broken:
        print(f"Through {name}, {load.broken} answers did not arrive intact.", file=sys.stderr)
    assert bool(load.detokenized) == (name == WITH_IDS)


async def streaming(proxy: Running, load: Load, streams: int, seconds: int) -> Figures:
    """They count only while all streams are open."""
    async with load.streams_open(proxy.port, http_request(REQUEST), streams, per_second=500):
        first, cpu = len(load.delays), proxy.cpu_seconds()
        await asyncio.sleep(seconds)
        delays, cpu = load.delays[first:], proxy.cpu_seconds() - cpu
        memory = proxy.memory() / 1e6, proxy.private_memory() / 1e6
    percentiles = statistics.quantiles(delays, n=100)
    return Figures(cpu / len(delays) * 1e6, *memory, percentiles[49], percentiles[98], streams - load.broken)


async def serving_an_agent(proxy: Running, load: Load, requests: int) -> tuple[float, float]:
    """ms of CPU for each request, one after another; and KB for each of those that are then open at once."""
    request, cpu = http_request(agent_request()), proxy.cpu_seconds()
    done, deadline = 0, time.monotonic() + SECONDS_OF_REQUESTS
    while done < requests and time.monotonic() < deadline:
        await load.ask(proxy.port, request)
        done += 1
    cpu, memory = proxy.cpu_seconds() - cpu, proxy.memory()
    async with load.streams_open(proxy.port, request, OPEN_REQUESTS, per_second=50):
        memory = proxy.memory() - memory
    return cpu / done * 1e3, memory / OPEN_REQUESTS / 1e3


async def streams_table(programs: dict[str, str], counts: list[int], seconds: int) -> str:
    rows = []
    for streams in counts:
        figures = {}
        for name, program in programs.items():
            if name != "LiteLLM" or streams <= 100:  # more would take more than its one core
                async with fresh(name, program) as (proxy, load):
                    figures[name] = await streaming(proxy, load, streams, seconds)
        for name, (cpu, memory, private, p50, p99, intact) in figures.items():
            ratio = f"{cpu / figures['vllm-router'][0]:.2f}" if "vllm-router" in figures else ""
            costs = [f"{cpu:.0f}", ratio, f"{memory:.0f}", f"{private:.0f}"]
            rows.append([name, f"{streams:,}", f"{intact:,}", *costs, f"{p50:.2f}", f"{p99:.1f}"])
    headings = ["Through", "Streams", "Intact", "CPU per chunk, µs", "÷ vllm-router", "RSS, MB", "Private, MB"]
    return table([*headings, "Delay p50, ms", "p99, ms"], rows)


async def agent_table(programs: dict[str, str], requests: int) -> str:
    rows = []
    for name, program in programs.items():
        async with fresh(name, program) as (proxy, load):
            cpu, memory = await serving_an_agent(proxy, load, requests)
        rows.append([name, f"{cpu:.1f}", f"{memory:,.0f}"])
    return table(["Through", "CPU per request, ms", "Memory per open request, KB"], rows)


def installed(options: argparse.Namespace) -> dict[str, str]:
    programs = dict.fromkeys(("streamkit", WITH_IDS, "bare relay"), sys.executable)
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
        publish(options.write, proxy=await streams_table(programs, options.streams, options.seconds))
    if options.requests:
        publish(options.write, agent=await agent_table(programs, options.requests))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.proxy", description=__doc__)
    for command in PEERS.values():
        parser.add_argument(f"--{command}", default=command, metavar="PATH", help=f"the {command} command")
    parser.add_argument("--streams", type=int, nargs="*", default=[100, 1000], help="how many are open at once")
    parser.add_argument("--seconds", type=int, default=4, help="for how long they are measured")
    parser.add_argument("--requests", type=int, default=100, help="how many of a coding agent's requests are timed")
    parser.add_argument("--write", action="store_true", help="also put the tables into docs/performance.md")
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 65536), hard_limit))
    uvloop.run(main(parser.parse_args()))
