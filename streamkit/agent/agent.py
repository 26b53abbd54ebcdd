"""A model with tools."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from streamkit.agent.context import with_context
from streamkit.agent.run import Run
from streamkit.agent.state import State
from streamkit.agent.tools import Tool
from streamkit.client.client import Client
from streamkit.client.requests import Messages, as_history
from streamkit.jsontext import Json
from streamkit.spending.budget import Budget

ToolLike = Tool | Callable[..., Any]


class Agent:
    """A model with tools. It holds no state, so one serves any number of runs at once."""

    def __init__(
        self,
        client: Client,
        tools: Iterable[ToolLike] = (),
        *,
        instructions: str = "",
        max_steps: int = 20,
        max_result_size: int = 30_000,
        budget: Budget | None = None,
        pick_tools: Callable[[list[Json]], Any] | None = None,
    ) -> None:
        """`pick_tools` gets the messages at the start of each turn, and gives the tools to offer or their names."""
        if not isinstance(client, Client):
            raise TypeError(f"An Agent needs a streamkit.Client, not {type(client).__name__}.")
        if max_steps < 1:
            raise ValueError(f"max_steps must be above zero, not {max_steps}.")
        self.client, self.instructions, self.max_steps, self._pick_tools = client, instructions, max_steps, pick_tools
        self.max_result_size, self.budget = max_result_size, budget
        self.tools = tuple(tool if isinstance(tool, Tool) else Tool(tool) for tool in tools)
        names = [tool.name for tool in self.tools]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Two tools are named {twice[0]}.")

    def run(self, messages: Messages, *, context: str = "", budget: Budget | None = None, **fields: Any) -> Run:
        """Await the run, or iterate over it for its events. `fields` go into each request.

        `context` is the part of the system prompt that holds for this turn only, such as the date.
        """
        history = with_context(as_history(messages), context) if context else as_history(messages)
        return Run(self, State(messages=history, fields=fields, max_steps=self.max_steps), budget)

    def resume(self, saved: str | bytes, *, budget: Budget | None = None) -> Run:
        """A run from `Run.save`. `budget` takes the place of its own, and is charged with what it has spent."""
        state = State.from_json(saved)
        state.max_steps = max(state.max_steps, self.max_steps)
        return Run(self, state, budget or (None if state.budget is None else Budget(**state.budget)))

    async def _offer(self, messages: list[Json]) -> list[str]:
        if self._pick_tools is None:
            return [tool.name for tool in self.tools]
        picked = self._pick_tools(list(messages))
        offered = []
        for wanted in await picked if inspect.isawaitable(picked) else picked:
            if not (found := [tool.name for tool in self.tools if wanted in (tool, tool.name, tool.function)]):
                raise ValueError(f"pick_tools gave {wanted!r}, which is not one of the agent's tools.")
            offered += found
        return offered
