"""One turn of an agent, as its user sees it."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator
from typing import Any, Generic, Self, cast

from typing_extensions import TypeVar

from streamkit.agent.answers import joined_text
from streamkit.agent.loop import Loop, LoopSettings
from streamkit.agent.results import ToolResult
from streamkit.agent.state import Pause, State
from streamkit.agent.tools import Tool
from streamkit.client.sync import is_in_a_loop, wait
from streamkit.events import Event, Step, ToolCall
from streamkit.jsontext import Json
from streamkit.spending.budget import Account, Budget

T = TypeVar("T", default=object, covariant=True)


class Run(Generic[T]):
    """One turn of an `Agent`.

    After a pause or an error, awaiting it or iterating over it again goes on where it stopped.
    """

    def __init__(self, agent: LoopSettings, state: State, budget: Budget | None, answer_type: type[T] | None) -> None:
        self._state, self._loop = state, Loop(agent, state, budget, answer_type)
        self._events: AsyncGenerator[Event, None] | None = None
        self.ledger = self._loop.ledger
        """What this run's requests have used and cost."""

    @property
    def budget(self) -> Budget | None:
        """The run's own, which holds beside the agent's."""
        return self._loop.budget

    @budget.setter
    def budget(self, budget: Budget | None) -> None:
        self._loop.budget = budget

    @property
    def max_steps(self) -> int:
        """After this many steps the run pauses. Raise it to go on."""
        return self._state.max_steps

    @max_steps.setter
    def max_steps(self, limit: int) -> None:
        self._state.max_steps = limit

    @property
    def messages(self) -> list[Json]:
        """The history, without the instructions. Add a user message to it for the next turn's run."""
        return self._state.messages

    @property
    def tools(self) -> tuple[Tool, ...]:
        """Those offered in this turn, once it has begun."""
        return self._loop.runner.tools

    @property
    def steps(self) -> list[Step]:
        """The model's responses so far."""
        return self._state.steps

    @property
    def results(self) -> list[ToolResult]:
        """The results of the calls so far, at their full length."""
        return self._state.results

    @property
    def paused_for(self) -> Pause | None:
        """Why the run has paused, if it has."""
        return self._state.paused_for

    @property
    def text(self) -> str:
        """The steps' texts as one answer, with nothing said twice."""
        return joined_text(self.steps)

    @property
    def answer(self) -> T:
        """The final answer as a value of the `answer_type`. Raises `RuntimeError` until there is one."""
        if self._loop.answer_type is None:
            raise RuntimeError("This run was given no answer_type. Its answer is `run.text`.")
        if not self._loop.answers:
            cause = f"has paused for {self.paused_for}" if self.paused_for else "has not ended"
            raise RuntimeError(f"The run {cause}, so it has no answer yet. Go on with the run first.")
        return cast(T, self._loop.answers[0])

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for `approve` or `deny`."""
        return list(filter(self._loop.runner.awaits_approval, self._state.waiting))

    def approve(self, call: ToolCall) -> None:
        """Let a pending call run when the run goes on."""
        self._decide(call, None)

    def deny(self, call: ToolCall, reason: str = "") -> None:
        """Refuse a pending call. The model is told so, with the reason."""
        self._decide(call, f"The user did not allow this call. {reason}".rstrip())

    def save(self) -> str:
        """JSON for `Agent.resume`, in this process or another."""
        if self._events and self._events.ag_running:  # type: ignore[attr-defined]
            raise RuntimeError(
                "A run can be saved only while it stands still. Save it between two events, or once it has paused."
            )
        self._state.budget = Account(self.budget).limits() if self.budget else None
        self._loop.saved_at_step = len(self.steps)
        return self._state.to_json()

    def wait(self, timeout: float | None = None) -> Self:
        """What `await` does, for code without an event loop. After `timeout` seconds it raises `TimeoutError`."""
        if is_in_a_loop():  # the client's connections or a tool may belong to that loop, and would never answer
            raise RuntimeError("This would block the event loop that is running. Use `await agent.run(...)` here.")
        return wait(self._to_the_end, timeout)

    def __aiter__(self) -> AsyncIterator[Event]:
        if self._events is None or self._events.ag_frame is None:  # type: ignore[attr-defined]
            self._events = self._loop.events()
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
        if call not in self.pending:
            raise ValueError("That call does not wait for approval. Take one from `run.pending`.")
        self._state.decisions[call.id] = refusal

    async def _to_the_end(self) -> Self:
        async for _ in self:
            pass
        return self
