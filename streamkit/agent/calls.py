"""Runs one turn's tool calls: checked, in order, and reads side by side."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from itertools import takewhile

import anyio

from streamkit.agent.results import ToolResult, as_text
from streamkit.agent.threads import call_aside
from streamkit.agent.tools import Tool, WrongLoop
from streamkit.events import ToolCall
from streamkit.jsontext import canonical
from streamkit.privacy import without_secrets

log = logging.getLogger("streamkit")


def objection(tools: Sequence[Tool], call: ToolCall) -> str:
    """Why the call cannot run, if it cannot."""
    tool = next((tool for tool in tools if tool.name == call.name), None)
    if tool is None:
        names = ", ".join(tool.name for tool in tools)
        return f"There is no tool {call.name!r}. These are offered: {names or 'none'}."
    if call.broken:
        return "The arguments are not valid: they are not a JSON object"
    try:
        tool.parameters.read(call)
    except Exception as fault:  # a validator of the user's may raise anything
        return f"The arguments are not valid: {fault}"
    return ""


class ToolRunner:
    def __init__(self, tools: Sequence[Tool], decisions: dict[str, str | None]) -> None:
        """`decisions` are the run's, and are saved with it."""
        self.tools, self._by_name = tuple(tools), {tool.name: tool for tool in tools}
        self._decisions = decisions

    def awaits_approval(self, call: ToolCall) -> bool:
        """Nobody is asked about a call that could not run anyway."""
        is_guarded = call.name in self._by_name and self._by_name[call.name].needs_approval
        return is_guarded and call.id not in self._decisions and not objection(self.tools, call)

    async def run_next(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        """Run the first call, or if it only reads, all the reads that follow it too."""
        reads = list(takewhile(self.is_free_read, calls))
        if not reads:
            return [await self._run(calls[0])]
        distinct = {_key(call): call for call in reads}
        results: dict[str, ToolResult] = {}
        exits: list[BaseException] = []

        async def read(key: str, call: ToolCall) -> None:
            try:
                results[key] = await self._run(call)
            except (SystemExit, WrongLoop) as fault:  # from a task, one would stop the loop and one come in a group
                exits.append(fault)
                tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            for key, call in distinct.items():
                tasks.start_soon(read, key, call)
        if exits:
            raise exits[0]
        return [results[_key(call)].replace(call=call) for call in reads]

    def is_free_read(self, call: ToolCall) -> bool:
        tool = self._by_name.get(call.name)
        return bool(tool and tool.read_only and not tool.needs_approval)

    def would_write(self, call: ToolCall) -> bool:
        """Whether running the call now would reach a tool that may change something."""
        is_refused = self._decisions.get(call.id) or objection(self.tools, call)
        return not is_refused and not self.is_free_read(call)

    async def _run(self, call: ToolCall) -> ToolResult:
        # A server may use an id again, and a decision is for one call only.
        if refusal := self._decisions.pop(call.id, None) or objection(self.tools, call):
            return ToolResult(call, f"Error: {refusal}", failed=True)
        tool = self._by_name[call.name]
        try:
            return ToolResult(call, await call_aside(partial(tool.function, **tool.parameters.read(call)), as_text))
        except WrongLoop:
            raise
        except (Exception, asyncio.CancelledError) as fault:
            # A tool that awaits a cancelled task raises this too, though nobody has cancelled the run.
            if isinstance(fault, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
                raise
            warning = "The tool %s raised %s, which goes back to the model. If that is not meant, correct the tool."
            log.warning(warning, tool.name, type(fault).__name__)
            # Libraries quote the URL that failed, with the key or the password in it.
            message = without_secrets(f"Error: {type(fault).__name__}: {fault}")
            return ToolResult(call, message.removesuffix(": "), failed=True)


def _key(call: ToolCall) -> str:
    return canonical([call.name, call.arguments])
