"""The commands of a run. `--plan` prints the very ones that a run executes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_ci.backends import Server


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """One start of one server."""

    name: str
    server: Server
    folder: Path
    server_flags: Sequence[str]
    baseline: Path | None
    """This job's report of `check` in an earlier run."""
    brief: bool
    seed: int

    @property
    def report(self) -> Path:
        return self.folder / "check.json"

    def serve(self, port: int) -> list[str]:
        return [*self.server.command, *self.server_flags, "--host", "127.0.0.1", "--port", str(port)]

    def steps(self, port: int) -> dict[str, list[str]]:
        live = ["--url", f"http://127.0.0.1:{port}/v1", "--model", self.server.model]
        check = [*live, "--runs", "1" if self.brief else "10", "--json", self.report]
        bench = [*live, "--json", self.folder / "bench.json", "--html", self.folder / "bench.html"]
        fuzz = [*live, "--seed", str(self.seed), "--save-to", self.folder / "recordings"]
        bfcl = [*live, "--json", self.folder / "bfcl.json"]
        if self.brief:
            bfcl += ["--set", "fresh", "--limit", "1"]
            bench += ["--requests", "2", "--concurrency", "1"]
            fuzz += ["--examples", "2", "--concurrency", "1"]
            if self.server.brief_max_tokens:
                check += ["--max-tokens", str(self.server.brief_max_tokens)]
                bench += ["--max-tokens", str(self.server.brief_max_tokens)]
                bfcl += ["--max-tokens", str(self.server.brief_max_tokens)]
        else:
            fuzz += ["--examples", "200", "--concurrency", "8"]
        steps: dict[str, Sequence[object]] = {"check": check, "bench": bench, "fuzz": fuzz}
        if self.baseline:
            steps["compare"] = [self.baseline, self.report]
        modules = {name: ["streamkit", name, *rest] for name, rest in steps.items()}
        modules["bfcl"] = ["benchmarks.bfcl", *bfcl]
        return {name: [sys.executable, "-m", *map(str, rest)] for name, rest in modules.items()}
