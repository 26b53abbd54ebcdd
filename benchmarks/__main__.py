"""Runs the benchmarks that need no socket, and prints their tables."""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import accuracy, sections
from benchmarks.delay import TEXTS, held_characters
from benchmarks.litellm_peer import litellm_peer
from benchmarks.long_history import long_history
from benchmarks.page import PAGE, publish
from streamkit.live.bench.hardware import hardware
from tests.support import ROOT


def times_in_each_lap(litellm: Path | None, laps: int) -> sections.Laps:
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        options = [f"--laps={laps}", f"--benchmark-json={results}"]
        options += [f"--litellm={litellm.absolute()}"] if litellm else []
        command = [sys.executable, "-m", "pytest", "benchmarks/test_speed.py", "-qq", "--benchmark-quiet", *options]
        if subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode:
            sys.exit("The benchmarks failed.")
        runs = json.loads(results.read_bytes())["benchmarks"]
    times: sections.Laps = defaultdict(list)
    for run in runs:
        key = tuple(run["extra_info"]["key"])
        times[key].append(run["stats"]["min"] / run["extra_info"]["chunks"] * 1e6)
    return times


def main(litellm: Path | None, laps: int, writes: bool) -> None:
    in_each_lap = times_in_each_lap(litellm, laps)
    times = {key: min(values) for key, values in in_each_lap.items()}
    logging.disable()
    peers = [f"openai {version('openai')}", f"json_repair {version('json_repair')}"]
    right = {
        "streamkit": accuracy.right_cases(accuracy.by_streamkit),
        "openai SDK": accuracy.right_cases(accuracy.by_sdk),
    }
    if litellm:
        with litellm_peer(litellm) as ask:
            peers.append(f"LiteLLM {ask('version')}")
            right["LiteLLM"] = accuracy.right_cases(partial(accuracy.by_litellm, ask))
    else:
        print("LiteLLM is skipped. Give --litellm PATH to include it.")
    if writes:
        PAGE.with_suffix(".svg").write_text(sections.plot(times), "utf-8")
    publish(
        writes,
        setup=f"Measured on: {hardware()}.\nThe peers are {', '.join(peers)}.",
        recipe=sections.recipe(times),
        speed=sections.speed(times, in_each_lap),
        history=long_history(laps),
        ids=sections.token_ids(times),
        stages=sections.stages(times),
        growth=sections.growth(times),
        delay=sections.delay({name: held_characters(text) for name, text in TEXTS.items()}),
        cases=sections.cases(right | {"json_repair": accuracy.right_with_json_repair()}),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--litellm", type=Path, metavar="PATH", help="the litellm command, from an environment of its own"
    )
    parser.add_argument("--laps", type=int, default=5, help="how many times all the contenders take their turn")
    parser.add_argument("--write", action="store_true", help="also put the tables and the plot into docs/")
    options = parser.parse_args()
    if options.litellm and not options.litellm.with_name("python").exists():
        parser.error(f"there is no python beside {options.litellm}")
    if options.laps < 1:
        parser.error("--laps must be 1 or more")
    main(options.litellm, options.laps, options.write)
