"""Runs trials from a command: within a budget, and so that what has ended outlives an interruption."""

import asyncio
import atexit
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated

import typer

from streamkit.agent.threads import wait_for_threads
from streamkit.cli.terminal import progress_bar, warn
from streamkit.live.runner import Runner
from streamkit.spending.budget import Budget

Tokens = Annotated[int | None, typer.Option(min=1, help="The budget in tokens: by default 2 million.")]
Dollars = Annotated[float | None, typer.Option(min=0, help="The budget in dollars: by default 5, and inf for none.")]


def budget_of(tokens: int | None, dollars: float | None, at_once: int) -> Budget:
    budget = Budget(at_once=at_once)
    budget.tokens = tokens or budget.tokens
    if dollars is not None:
        budget.dollars = dollars
    return budget


_ENDINGS = () if sys.platform == "win32" else (signal.SIGTERM, signal.SIGHUP)


@contextmanager
def after_trials(runner: Runner, concurrency: int, doing: str) -> Iterator[None]:
    """The block runs once they end or are interrupted, even while a tool is stuck in its thread."""
    with asyncio.Runner() as loop:
        with progress_bar(runner.size, doing) as advance:
            trials = loop.get_loop().create_task(runner.run(concurrency, advance))
            with suppress(KeyboardInterrupt, SystemExit, asyncio.CancelledError):
                loop.run(_until_done_or_signalled(trials))
        runner.interrupt()
        trials.cancel()
        try:
            yield
        finally:
            ended, _ = loop.run(asyncio.wait([trials], timeout=1))
            if not (ended and wait_for_threads(timeout=1)):
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                warn(["A tool is still running. Interrupt again to end it."])
                atexit.register(wait_for_threads)  # Otherwise the exit could stop it in the middle of a write.


async def _until_done_or_signalled(trials: asyncio.Task[None]) -> None:
    """A job's time limit and a closed terminal end it as Ctrl-C does, unless `nohup` has ignored them."""
    loop, waiting = trials.get_loop(), asyncio.shield(trials)
    with ExitStack() as handlers:
        for number in _ENDINGS:
            if signal.getsignal(number) == signal.SIG_DFL:
                loop.add_signal_handler(number, waiting.cancel)
                handlers.callback(loop.remove_signal_handler, number)
        await waiting
