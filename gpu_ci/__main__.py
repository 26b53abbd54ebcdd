"""The launcher."""

import shlex
import signal
import sys
from collections.abc import Sequence

from gpu_ci.backends import BACKENDS
from gpu_ci.junit import junit
from gpu_ci.options import jobs, parse
from gpu_ci.plan import Job
from gpu_ci.results import Result, Verdict, exit_status
from gpu_ci.runner import Runner
from gpu_ci.summary import summary


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    planned = jobs(options)
    if options.plan:
        print("\n\n".join(map(_commands, planned)))
        return 0
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as fault:
        print(f"The results cannot be written to {options.out}: {fault.strerror}.", file=sys.stderr)
        return 2

    results = {job.name: Result(job.name, job.server.model) for job in planned}
    pending = list(planned)
    try:
        # All are asked first, so that nobody waits an hour to learn that the last model is gated.
        for job in planned:
            if missing := job.server.missing():
                print(f"{job.name}: not run. {missing}", flush=True)
                results[job.name].verdicts.append(Verdict("requirements", "not run", missing))
                pending.remove(job)
        for job in list(pending):
            if options.baseline and not job.baseline:
                print(f"{job.name}: the baseline has no such job, so it is judged alone.", flush=True)
            Runner(job, results[job.name], options.patience, options.harness_only).run()
            pending.remove(job)
    except KeyboardInterrupt:
        return 130
    finally:
        for job in pending:
            results[job.name].verdicts.append(Verdict("finish", "not run", "The run was cut short."))
        found, title = list(results.values()), f"Live checks: {BACKENDS[options.backend].description}"
        (options.out / "junit.xml").write_text(junit(found), encoding="utf-8")
        (options.out / "summary.md").write_text(summary(found, title), encoding="utf-8")
        print(f"The summary is {options.out / 'summary.md'}.")
    return exit_status(found)


def _commands(job: Job) -> str:
    port = 8000  # a run takes any free one
    return "\n".join([f"# {job.name}", *map(shlex.join, [job.serve(port), *job.steps(port).values()])])


if __name__ == "__main__":
    # By default these two end Python at once, and the server would keep the GPU.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    sys.exit(main())
