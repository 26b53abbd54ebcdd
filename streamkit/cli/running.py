"""Runs trials from a command, so that what has ended outlives an interruption."""

import asyncio
import signal
from contextlib import ExitStack, suppress

from streamkit.checks.runner import Runner
from streamkit.cli.terminal import progress_bar

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def run_trials(runner: Runner, concurrency: int, doing: str) -> None:
    """The runner's `shortfall` says if it was cut short."""

    async def run() -> None:
        with progress_bar(runner.size, doing) as advance, ExitStack() as handlers:
            task = asyncio.create_task(runner.run(concurrency, advance))
            # A job's time limit and a closed terminal end it as Ctrl-C does, unless `nohup` has ignored them.
            for number in _ENDINGS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, lambda *_: task.get_loop().call_soon_threadsafe(task.cancel))
                    handlers.callback(signal.signal, number, signal.SIG_DFL)
            await task

    with suppress(KeyboardInterrupt, SystemExit, asyncio.CancelledError):
        asyncio.run(run())
