"""A model with tools."""

from collections.abc import Iterable
from typing import Unpack

from streamkit.agent.context import with_context
from streamkit.agent.copies import Claim
from streamkit.agent.run import Run, T
from streamkit.agent.state import State
from streamkit.agent.tools import Picker, Tool, ToolLike
from streamkit.client.client import Client
from streamkit.client.options import Fields, refuse_credentials
from streamkit.client.requests import Messages, as_history
from streamkit.client.sync import SyncClient
from streamkit.spending.budget import Budget


class Agent:
    """A model with tools. It holds no state, so one serves any number of runs at once.

    `pick_tools` gets the messages at the start of each turn, and gives the tools to offer or their names. With
    `max_repeats`, a run pauses when the same call has had the same result in so many of its steps. `claim_call` lets
    processes agree on which of them runs a saved run's call: it gets a key, and says whether that key is new.
    """

    def __init__(
        self,
        client: Client | SyncClient,
        tools: Iterable[ToolLike] = (),
        *,
        instructions: str = "",
        max_steps: int = 20,
        max_repeats: int | None = None,
        max_result_size: int = 30_000,
        budget: Budget | None = None,
        pick_tools: Picker | None = None,
        claim_call: Claim | None = None,
    ) -> None:
        if not isinstance(client, Client | SyncClient):
            raise TypeError(f"An Agent needs a streamkit.Client or SyncClient, not {type(client).__name__}.")
        if max_steps < 1:
            raise ValueError(f"max_steps must be above zero, not {max_steps}.")
        if max_repeats is not None and max_repeats < 2:
            raise ValueError(f"max_repeats must be at least 2, or None for no limit, not {max_repeats}.")
        self.client = client.async_client if isinstance(client, SyncClient) else client
        """The `Client` that it sends through. Of a `SyncClient`, it is the one inside."""
        self.instructions, self.pick_tools, self.budget = instructions, pick_tools, budget
        self.max_steps, self.max_repeats, self.max_result_size = max_steps, max_repeats, max_result_size
        self.claim_call = claim_call
        self.tools: tuple[Tool, ...] = tuple(tool if isinstance(tool, Tool) else Tool(tool) for tool in tools)
        """All of its tools, as `Tool`s."""
        names = [tool.name for tool in self.tools]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Two tools are named {twice[0]}. Rename one of them.")

    def run(
        self,
        messages: Messages,
        *,
        context: str = "",
        budget: Budget | None = None,
        answer_type: type[T] | None = None,
        **fields: Unpack[Fields],
    ) -> Run[T]:
        """Await the run, or iterate over it for its events. `fields` go into each request.

        `context` is the part of the system prompt that holds for this turn only, such as the date. With an
        `answer_type`, as for `Client.extract`, the run ends with a value of it in `answer`.
        """
        refuse_credentials(fields)
        if fields.get("tools") is not None:
            raise TypeError("A run takes no `tools`. Give them to an Agent, or choose among its own with pick_tools.")
        history = with_context(as_history(messages), context) if context else as_history(messages)
        return Run(self, State(messages=history, fields=dict(fields), max_steps=self.max_steps), budget, answer_type)

    def run_sync(
        self,
        messages: Messages,
        *,
        context: str = "",
        budget: Budget | None = None,
        answer_type: type[T] | None = None,
        timeout: float | None = None,
        **fields: Unpack[Fields],
    ) -> Run[T]:
        """`run` for code without an event loop. It returns when the run ends or pauses.

        After `timeout` seconds it stops the run and raises `TimeoutError`.
        """
        return self.run(messages, context=context, budget=budget, answer_type=answer_type, **fields).wait(timeout)

    def resume(self, saved: str | bytes, *, budget: Budget | None = None, answer_type: type[T] | None = None) -> Run[T]:
        """A run from `Run.save`. `budget` takes the place of its own, and is charged with what it has spent.

        A type cannot be saved, so give the `answer_type` again.
        """
        state = State.from_json(saved)
        state.max_steps = max(state.max_steps, self.max_steps)
        return Run(self, state, budget or (None if state.budget is None else Budget(**state.budget)), answer_type)
