"""Runs a job's steps against its server, and judges each."""

import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gpu_ci.plan import Job
from gpu_ci.processes import DidNotStart, free_port, running, tail
from gpu_ci.results import Report, Result, Status, Verdict

_PRODUCTS = {"bench": ("bench.json", "bench.html"), "fuzz": ("recordings/*.sse",), "bfcl": ("bfcl.json",)}


@dataclass(frozen=True, slots=True)
class Runner:
    job: Job
    result: Result
    patience: float
    harness_only: bool

    def run(self) -> None:
        self.job.folder.mkdir(parents=True)
        port, log, began = free_port(), self.job.folder / "server.log", time.monotonic()
        health, environment = f"http://127.0.0.1:{port}/health", self.job.server.environment
        try:
            with running(self.job.serve(port), health, log, patience=self.patience, environment=environment) as server:
                self._note(Verdict("start", "passed", seconds=time.monotonic() - began))
                for name, command in self.job.steps(port).items():
                    self._step(name, command)
                    if server.poll() is not None:
                        detail = f"The server exited with {server.returncode} during {name}. {tail(log)}"
                        return self._note(Verdict("server", "failed", detail))
        except DidNotStart as fault:
            self._note(Verdict("start", "failed", str(fault), time.monotonic() - began))

    def _note(self, verdict: Verdict) -> None:
        self.result.verdicts.append(verdict)
        took = f" ({verdict.seconds:.0f} s)" if verdict.seconds else ""
        print(f"{self.job.name}: {verdict.name}: {verdict.status}{took}", flush=True)
        if verdict.status == "failed":
            print(verdict.detail, flush=True)

    def _step(self, name: str, command: Sequence[str]) -> None:
        if name == "compare" and not self.result.report:
            return
        log, began = self.job.folder / f"{name}.log", time.monotonic()
        fault = self._execute(name, command, log)
        self.result.outputs[name] = log.read_text(errors="replace")
        detail = f"The step {name} {fault}. {tail(log)}" if fault else ""
        self._note(Verdict(name, "failed" if fault else "passed", detail, time.monotonic() - began))
        if name == "check" and self.result.report:
            # Beside an earlier run, `compare` decides: only what is newly failing is a failure.
            failing: Status = "tolerated" if self.harness_only or self.job.baseline else "failed"
            for case in self.result.report.cases:
                detail = "\n".join([f"{case.passed} of {case.runs} runs passed.", *case.failures])
                self._note(Verdict(f"contract: {case.name}", "passed" if case.passed == case.runs else failing, detail))

    def _execute(self, name: str, command: Sequence[str], log: Path) -> str | None:
        try:
            with log.open("wb") as output:
                code = subprocess.run(
                    command, stdout=output, stderr=subprocess.STDOUT, timeout=self.patience
                ).returncode
        except subprocess.TimeoutExpired:
            return f"did not end in {self.patience:g} s"
        if name == "check" and code in (0, 1):
            return self._read_report(code)
        if code:
            return f"exited with {code}"
        absent = [pattern for pattern in _PRODUCTS.get(name, ()) if not any(self.job.folder.glob(pattern))]
        return f"wrote no {absent[0]}" if absent else None

    def _read_report(self, code: int) -> str | None:
        # A crash also exits with 1, so only the report shows that the contracts were tried.
        try:
            report = msgspec.json.decode(self.job.report.read_bytes(), type=Report)
        except (OSError, msgspec.DecodeError) as fault:
            return f"left no usable report ({fault})"
        if report.shortfall:
            return f"was cut short ({' '.join(report.shortfall)})"
        if not report.cases or not all(case.runs for case in report.cases):
            return "did not run its contracts"
        if code and all(case.passed == case.runs for case in report.cases):
            return "exited with 1, though every contract passed"
        self.result.report = report
        return None
