"""Checks and evaluations as MCP tools. A client chooses only among what was named at the start."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from streamkit.client.client import Client
from streamkit.jsontext import Json
from streamkit.live.checking.check import Check
from streamkit.live.evaluation.running import Evaluation
from streamkit.live.evaluation.sets import read_set
from streamkit.live.runner import Runner
from streamkit.spending.budget import Budget

T = TypeVar("T")
Runs = Annotated[int, Field(ge=1, le=100)]

AT_ONCE = 2


class _Job:
    def __init__(self, work: Check | Evaluation, turn: asyncio.Lock) -> None:
        self._work, self._task = work, asyncio.create_task(self._run(work.runner, turn))

    @staticmethod
    async def _run(runner: Runner, turn: asyncio.Lock) -> None:
        async with turn:  # or a job's latency would include its wait for the shared budget
            await runner.run(AT_ONCE)

    def result(self) -> Json:
        if self._task.done() and (fault := self._task.exception()):
            raise ToolError(f"The job failed: {fault}")
        runner, report = self._work.runner, self._work.report()
        for case in report.cases:
            del case.failed_runs[1:]  # the reader is a model, whose context they would fill
        status = ("incomplete" if report.shortfall else "done") if self._task.done() else "running"
        return {"status": status, "ended": runner.ended, "runs": runner.size, "report": msgspec.to_builtins(report)}


def build_server(
    sets: Mapping[str, Path], agents: Mapping[str, Any], servers: Mapping[str, tuple[str, Json]], budget: Budget
) -> MCPServer:
    """`servers` has each one's provider and client options. Jobs share the budget, and run one after another."""
    app, jobs, turn = MCPServer("streamkit", log_level="WARNING"), dict[int, _Job](), asyncio.Lock()

    def address(server: str, model: str) -> tuple[str, Json]:
        provider, options = _among(servers, server, "server")
        return f"{provider}:{model}", options | {"max_tokens": 2048}  # with this prefix, no name leads elsewhere

    def start(work: Check | Evaluation) -> Json:
        jobs[len(jobs) + 1] = _Job(work, turn)
        return {"job": len(jobs)}

    @app.tool()
    async def list_sets() -> Json:
        """List the sets of cases, the agents and the servers that can be used."""
        return {"sets": list(sets), "agents": list(agents), "servers": list(servers)}

    @app.tool()
    async def start_check(server: str, model: str, runs: Runs = 5) -> Json:
        """Start the six built-in contracts on a candidate model. Gives a job for read_result."""
        name, options = address(server, model)
        try:
            return start(Check(name, runs, budget=budget, **options))
        except ValueError as fault:
            raise ToolError(str(fault)) from fault

    @app.tool()
    async def start_eval(set_name: str, agent: str, server: str, model: str, runs: Runs = 3) -> Json:
        """Start an agent on a set with a candidate model. Gives a job for read_result."""
        (name, options), chosen = address(server, model), _among(agents, agent, "agent")
        try:
            cases = read_set(_among(sets, set_name, "set"))
            return start(Evaluation(cases, chosen, {model: Client(name, **options)}, {}, runs, budget))
        except ValueError as fault:
            raise ToolError(str(fault)) from fault

    @app.tool()
    async def read_result(job: int) -> Json:
        """A job's status, and its report so far. Its `shortfall` says why any runs are missing."""
        return _among(jobs, job, "job").result()

    return app


def _among(offered: Mapping[Any, T], name: object, kind: str) -> T:
    if name not in offered:
        raise ToolError(f"There is no such {kind}. These exist: {', '.join(map(str, offered)) or 'none'}.")
    return offered[name]
