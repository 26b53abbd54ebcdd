"""The command line, and the jobs that it asks for."""

import argparse
import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from gpu_ci.backends import BACKENDS, PARSERS
from gpu_ci.plan import Job


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m gpu_ci",
        description="Serves each model with the right tool parser and a wrong one, and runs check, bench, fuzz "
        "and the BFCL benchmark. Exits 1 if something failed, or else 2 if something could not run.",
        epilog=" ".join(f"Models of {name}: {', '.join(backend.models)}." for name, backend in BACKENDS.items()),
    )
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help="by default, the back end's main models")
    add("--backend", choices=BACKENDS, default="vllm", help="scripted and llama need no GPU")
    add("--parser", choices=PARSERS, help="run only one of the two")
    add("--out", type=Path, metavar="FOLDER", help="a new folder; by default, one under gpu_ci_results")
    add("--baseline", type=Path, metavar="FOLDER", help="an earlier --out: only newly failing contracts fail the run")
    add("--harness-only", action="store_true", help="tolerate failing contracts, as a tiny model needs")
    add("--brief", action="store_true", help="only a few requests for each step")
    add("--gpus", type=_positive, default=1, metavar="N", help="split each model over this many")
    add("--server-flags", type=shlex.split, default=[], metavar="FLAGS", help="more of them, as --server-flags='…'")
    add("--patience", type=_positive, default=3600, metavar="SECONDS", help="the limit for a start, and for each step")
    add("--seed", type=int, default=0, metavar="N", help="the fuzzer's")
    add("--plan", action="store_true", help="print the commands and start nothing")
    options = parser.parse_intermixed_args(arguments)

    backend = BACKENDS[options.backend]
    options.models = list(dict.fromkeys(options.models or backend.defaults))
    options.out = options.out or Path("gpu_ci_results", time.strftime("%Y%m%d-%H%M%S"))
    if unknown := [name for name in options.models if name not in backend.models]:
        parser.error(f"The back end {options.backend} has no model {unknown[0]!r}. It has {', '.join(backend.models)}.")
    if options.baseline and not any(options.baseline.glob("*/check.json")):
        parser.error(f"{options.baseline} holds no report of a check. Give --baseline the --out of an earlier run.")
    # Files left by another run would pass for this one's.
    if not options.plan and options.out.exists() and (not options.out.is_dir() or any(options.out.iterdir())):
        parser.error(f"{options.out} is in use. Give --out a new or empty folder.")
    return options


def jobs(options: argparse.Namespace) -> list[Job]:
    def job(model: str, parser: str) -> Job:
        name = f"{options.backend}-{model}-{parser}-parser"
        earlier = options.baseline and options.baseline / name / "check.json"
        return Job(
            name=name,
            server=BACKENDS[options.backend].server(model, parser, options.gpus),
            folder=options.out / name,
            server_flags=options.server_flags,
            baseline=earlier if earlier and earlier.exists() else None,
            brief=options.brief,
            seed=options.seed,
        )

    return [job(model, parser) for model in options.models for parser in PARSERS if options.parser in (None, parser)]


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
