"""Runs the benchmarks, and writes their figures and plot into docs/performance.md."""

import argparse
import json
import logging
import math
import re
import subprocess
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import accuracy, sections
from benchmarks.delay import held_characters
from benchmarks.litellm_peer import litellm_peer
from streamkit.live.bench.hardware import hardware
from tests.support import ROOT

PAGE = ROOT / "docs/performance.md"


def best_times(litellm: Path, laps: int) -> sections.Times:
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        options = [f"--litellm={litellm.absolute()}", f"--laps={laps}", f"--benchmark-json={results}"]
        command = [sys.executable, "-m", "pytest", "benchmarks", "-q", "--benchmark-quiet", *options]
        if subprocess.run(command, cwd=ROOT).returncode:
            sys.exit("The benchmarks failed, so the docs are unchanged.")
        runs = json.loads(results.read_bytes())["benchmarks"]
    times: sections.Times = {}
    for run in runs:
        key = tuple(run["params"][name] for name in ("stream", "scale", "contender"))
        times[key] = min(times.get(key, math.inf), run["stats"]["min"] / run["extra_info"]["chunks"] * 1e6)
    return times


def rewrite(**figures: str) -> None:
    page = PAGE.read_text("utf-8")
    for name, text in figures.items():
        start, end = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", page, re.S).span(1)
        page = f"{page[:start]}\n{text}\n\n{page[end:]}"
    PAGE.write_text(page, "utf-8")
    print(*figures.values(), sep="\n\n")


def main(litellm: Path, laps: int) -> None:
    times = best_times(litellm, laps)
    logging.disable()
    with litellm_peer(litellm) as ask:
        peers = f"openai {version('openai')}, LiteLLM {ask('version')} and json_repair {version('json_repair')}"
        right = {
            "streamkit": accuracy.right_cases(accuracy.by_streamkit),
            "openai SDK": accuracy.right_cases(accuracy.by_sdk),
            "LiteLLM": accuracy.right_cases(partial(accuracy.by_litellm, ask)),
            "json_repair": accuracy.right_with_json_repair(),
        }
    PAGE.with_suffix(".svg").write_text(sections.plot(times), "utf-8")
    rewrite(
        setup=f"Measured on: {hardware()}.\nThe peers are {peers}.",
        speed=sections.speed(times),
        stages=sections.stages(times),
        growth=sections.growth(times),
        delay=sections.delay(held_characters()),
        cases=sections.cases(right),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--litellm",
        type=Path,
        required=True,
        metavar="PATH",
        help="the litellm command, from an environment of its own",
    )
    parser.add_argument("--laps", type=int, default=3, help="how many times all the contenders take their turn")
    options = parser.parse_args()
    if not options.litellm.with_name("python").exists():
        parser.error(f"there is no python beside {options.litellm}")
    if options.laps < 1:
        parser.error("--laps must be 1 or more")
    main(options.litellm, options.laps)
