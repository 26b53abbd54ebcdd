"""Runs one turn's tool calls: checked, in order, and reads side by side."""

import logging
from collections.abc import Sequence
from itertools import takewhile

import anyio

from streamkit.agent.tools import Tool
from streamkit.events import Event, ToolCall
from streamkit.jsontext import canonical

log = logging.getLogger("streamkit")


class ToolResult(Event, frozen=True):
    """What goes back to the model for a call."""

    call: ToolCall
    content: str
    failed: bool = False


class Workbench:
    def __init__(self, tools: Sequence[Tool], decisions: dict[str, str | None], reads: dict[str, str]) -> None:
        """`decisions` and `reads` are the run's, and are saved with it."""
        self.tools = {tool.name: tool for tool in tools}
        self._decisions, self._reads = decisions, reads

    def awaits_approval(self, call: ToolCall) -> bool:
        """Nobody is asked about a call that could not run anyway."""
        is_guarded = call.name in self.tools and self.tools[call.name].needs_approval
        return is_guarded and call.id not in self._decisions and not self.objection(call)

    async def run_next(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        """Run the first call, or if it only reads, all the reads that follow it too."""
        reads = list(takewhile(self.is_free_read, calls))
        if not reads:
            return [await self._run(calls[0])]
        distinct = {_key(call): call for call in reads}
        results: dict[str, ToolResult] = {}

        async def read(key: str, call: ToolCall) -> None:
            results[key] = ToolResult(call, self._reads[key]) if key in self._reads else await self._run(call)
            if not results[key].failed:
                self._reads[key] = results[key].content

        async with anyio.create_task_group() as tasks:
            for key, call in distinct.items():
                tasks.start_soon(read, key, call)
        return [results[_key(call)].replace(call=call) for call in reads]

    def is_free_read(self, call: ToolCall) -> bool:
        tool = self.tools.get(call.name)
        return bool(tool and tool.read_only and not tool.needs_approval)

    def objection(self, call: ToolCall) -> str:
        """Why the call cannot run, if it cannot."""
        if call.name not in self.tools:
            return f"There is no tool {call.name!r}. These are offered: {', '.join(self.tools) or 'none'}."
        try:
            self.tools[call.name]._validated(call)
        except Exception as fault:  # a validator of the user's may raise anything
            return f"The arguments are not valid: {fault}"
        return ""

    async def _run(self, call: ToolCall) -> ToolResult:
        # A server may use an id again, and a decision is for one call only.
        if objection := self._decisions.pop(call.id, None) or self.objection(call):
            return ToolResult(call, f"Error: {objection}", failed=True)
        tool = self.tools[call.name]
        if not tool.read_only:  # even a write that fails may have changed something
            self._reads.clear()
        try:
            return ToolResult(call, await tool._run(tool._validated(call)))
        except Exception as fault:
            log.warning("The tool %s raised %s, which goes back to the model.", tool.name, type(fault).__name__)
            return ToolResult(call, f"Error: {type(fault).__name__}: {fault}", failed=True)


def _key(call: ToolCall) -> str:
    return canonical([call.name, call.arguments])
