"""Counts a real model's right tool calls without and with streamkit, on BFCL's questions and on hard arguments.

By default, SmolLM3-3B's saved answers are played through vLLM's server. The exit status is 1 if a value was
altered, and 2 if the benchmark could not run.
"""

import argparse
import logging
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import httpx
import msgspec

from benchmarks.bfcl import answers, comparisons, leaderboard, report
from benchmarks.bfcl.answers import SETS, SavedAnswer
from benchmarks.bfcl.hard import HARD
from benchmarks.bfcl.models import LiveModel, SavedModel
from benchmarks.bfcl.plot import plot
from benchmarks.bfcl.question import CannotRun, Question
from benchmarks.bfcl.servers import PARSERS, scripted_vllm
from benchmarks.page import PAGE, publish
from gpu_ci.cpu import HOME
from gpu_ci.processes import DidNotStart


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.bfcl", description=__doc__)
    parser.add_argument("--set", action="append", choices=SETS, help="only this set of questions; can be repeated")
    parser.add_argument("--limit", type=_positive, metavar="N", help="only the first N answers of each set")
    parser.add_argument("--concurrency", type=_positive, default=8, metavar="N", help="requests at once (8)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the table's rows there")
    saved = parser.add_argument_group("saved answers")
    saved.add_argument("--parser", action="append", choices=PARSERS, help="only this parser; can be repeated")
    saved.add_argument(
        "--record", metavar="URL", help="ask SmolLM3-3B on this server what has no saved answer, and save it"
    )
    saved.add_argument("--write", action="store_true", help="write the table and the plot into docs/performance.md")
    live = parser.add_argument_group("a live model")
    live.add_argument("--url", help="the server's base URL; a key is read from STREAMKIT_API_KEY")
    live.add_argument("--model", help="the model's name there")
    live.add_argument("--max-tokens", type=_positive, default=2048, metavar="N", help="for each answer (2048)")
    options = parser.parse_args(arguments)
    if bool(options.url) != bool(options.model):
        parser.error("--url and --model go together")
    if options.url and (options.parser or options.record or options.write):
        parser.error("--parser, --record and --write are for the saved answers, not for --url")
    if options.write and (options.set or options.limit or options.parser):
        parser.error("--write needs the whole benchmark, without --set, --limit or --parser")
    return options


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def choose(saved: list[SavedAnswer], options: argparse.Namespace) -> list[SavedAnswer]:
    # A live model thinks or not as its server is set, so that set would only repeat questions.
    names = options.set or [name for name, how in SETS.items() if not (options.url and how.thinking)]
    by_set = ([answer for answer in saved if answer.set == name] for name in dict.fromkeys(names))
    return [answer for some in by_set for answer in some[: options.limit]]


def questions_for(chosen: list[SavedAnswer]) -> dict[str, Question]:
    ids = {answer.id for answer in chosen} - HARD.keys()
    return HARD | (leaderboard.questions(leaderboard.fetch(HOME / "bfcl"), ids) if ids else {})


def connect(url: str, key: str | None = None, patience: float = 3600) -> httpx.Client:
    headers = {"authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(patience, connect=10), trust_env=False)


def measure(options: argparse.Namespace) -> report.Comparisons:
    saved, key = answers.load(), os.environ.get("STREAMKIT_API_KEY")
    chosen = choose(saved, options)
    work = chosen, questions_for(chosen), options.concurrency
    if options.url:
        with connect(options.url, key) as server:
            return {options.model: comparisons.run(LiveModel(server, options.model, options.max_tokens), *work)}
    done = {}
    try:
        with connect(options.record, key) if options.record else nullcontext() as weights:
            for parser in dict.fromkeys(options.parser or PARSERS):
                print(f"Playing {len(chosen)} answers behind the {parser} parser, {PARSERS[parser]}.", file=sys.stderr)
                with scripted_vllm(parser) as url, connect(url, patience=120) as server:
                    done[parser] = comparisons.run(SavedModel(server, weights), *work)
    finally:
        if options.record:
            answers.save(saved)
    return done


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    try:
        done = measure(options)
    except (CannotRun, DidNotStart, httpx.HTTPError, httpx.InvalidURL) as fault:
        print(f"The benchmark could not run. {fault}", file=sys.stderr)
        return 2
    scores = report.scores(done)
    publish(options.write, bfcl=report.summary(scores, "Model" if options.url else "Parser"))
    print("", *report.remarks(done), sep="\n")
    if options.json:
        options.json.write_bytes(msgspec.json.encode([score._asdict() for score in scores]))
    if options.write:
        PAGE.with_name("bfcl.svg").write_text(plot(scores), "utf-8")
    return int(any(score.altered for score in scores))


if __name__ == "__main__":
    logging.disable()  # each repair would be logged
    sys.exit(main())
