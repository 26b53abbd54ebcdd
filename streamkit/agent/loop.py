"""An agent, and one run of it."""

import inspect
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterable
from typing import Any, Literal, Self

from streamkit.agent.tools import Tool
from streamkit.agent.workbench import ToolResult, Workbench
from streamkit.client.client import Client
from streamkit.client.requests import Messages, as_history
from streamkit.events import Event, Notice, ToolCall
from streamkit.jsontext import Json
from streamkit.step import Step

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
        pick_tools: Callable[[list[Json]], Any] | None = None,
    ) -> None:
        """`pick_tools` gets the messages at the start of each turn, and gives the tools to offer or their names."""
        if not isinstance(client, Client):
            raise TypeError(f"An Agent needs a streamkit.Client, not {type(client).__name__}.")
        if max_steps < 1:
            raise ValueError(f"max_steps must be above zero, not {max_steps}.")
        self.client, self.instructions, self.max_steps, self._pick_tools = client, instructions, max_steps, pick_tools
        self.tools = tuple(tool if isinstance(tool, Tool) else Tool(tool) for tool in tools)
        names = [tool.name for tool in self.tools]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Two tools are named {twice[0]}.")

    def run(self, messages: Messages, **fields: Any) -> "Run":
        """Await the run, or iterate over it for its events. `fields` go into each request."""
        return Run(self, as_history(messages), fields)

    async def _offer(self, messages: list[Json]) -> list[Tool]:
        if self._pick_tools is None:
            return list(self.tools)
        picked = self._pick_tools(list(messages))
        offered = []
        for wanted in await picked if inspect.isawaitable(picked) else picked:
            if not (found := [tool for tool in self.tools if wanted in (tool, tool.name, tool.function)]):
                raise ValueError(f"pick_tools gave {wanted!r}, which is not one of the agent's tools.")
            offered += found
        return offered


class Run:
    """One turn. After a pause or an error, awaiting it or iterating over it again goes on where it stopped."""

    def __init__(self, agent: Agent, messages: list[Json], fields: Json) -> None:
        self.messages = messages
        """The history, without the instructions. Add a user message to it for the next turn's run."""
        self.steps: list[Step] = []
        self.results: list[ToolResult] = []
        self.max_steps = agent.max_steps
        self.paused_for: Literal["approval", "steps"] | None = None
        self._agent, self._fields = agent, fields
        self._workbench: Workbench | None = None
        self._calls: list[ToolCall] = []
        self._events: AsyncGenerator[Event, None] | None = None

    @property
    def text(self) -> str:
        """The steps' texts as one answer, with nothing said twice."""
        texts = {" ".join(step.text.split()): step.text.strip() for step in self.steps}
        return "\n\n".join(filter(None, texts.values()))

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for `approve` or `deny`."""
        return [call for call in self._calls if self._workbench and self._workbench.awaits_approval(call)]

    def approve(self, call: ToolCall) -> None:
        self._decide(call, None)

    def deny(self, call: ToolCall, reason: str = "") -> None:
        self._decide(call, f"The user did not allow this call. {reason}".rstrip())

    def __aiter__(self) -> AsyncIterator[Event]:
        if self._events is None or self._events.ag_frame is None:  # type: ignore[attr-defined]
            self._events = self._go_on()
        return self._events

    def __await__(self) -> Generator[Any, None, Self]:
        return self._to_the_end().__await__()

    async def aclose(self) -> None:
        """Stop the request in flight. The run can still go on later."""
        if self._events:
            await self._events.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _decide(self, call: ToolCall, refusal: str | None) -> None:
        if self._workbench is None or call not in self.pending:
            raise ValueError("That call does not wait for approval. Take one from `run.pending`.")
        self._workbench.decisions[call.id] = refusal

    async def _to_the_end(self) -> Self:
        async for _ in self:
            pass
        return self

    async def _go_on(self) -> AsyncGenerator[Event, None]:
        agent, self.paused_for = self._agent, None
        workbench = self._workbench = self._workbench or Workbench(await agent._offer(self.messages))
        while not self.steps or self.steps[-1].calls:
            while self._calls:
                if workbench.awaits_approval(self._calls[0]):
                    self.paused_for = "approval"
                    return
                for result in self._record(await workbench.run_next(self._calls)):
                    yield result
            if len(self.steps) >= self.max_steps:
                self.paused_for = "steps"
                message = f"The run paused after {len(self.steps)} steps. Raise its max_steps to go on."
                logging.getLogger("streamkit").warning(message)
                yield Notice("step_limit", message)
                return
            system = [{"role": "system", "content": agent.instructions}] * bool(agent.instructions)
            tools = [tool.definition for tool in workbench.tools.values()]
            async with agent.client.stream([*system, *self.messages], **self._fields, tools=tools) as answer:
                async for event in answer:
                    yield event
                self.steps.append(step := await answer.result())
            self.messages.append(step.message)
            self._calls = list(step.calls)

    def _record(self, results: list[ToolResult]) -> list[ToolResult]:
        """Before any is shown, so that a caller who leaves then cannot make a tool run twice."""
        del self._calls[: len(results)]
        self.results += results
        self.messages += ({"role": "tool", "tool_call_id": r.call.id, "content": r.content} for r in results)
        return results
