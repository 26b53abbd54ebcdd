"""One turn of an agent."""

import logging
from collections.abc import AsyncGenerator, AsyncIterator, Generator
from contextlib import AsyncExitStack, ExitStack, aclosing
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from streamkit.agent.context import capped, compacted, where_to_cut
from streamkit.agent.state import Pause, State
from streamkit.agent.workbench import ToolResult, Workbench
from streamkit.client.client import Client
from streamkit.events import Event, Notice, Step, ToolCall
from streamkit.jsontext import Json
from streamkit.spending.budget import Budget, Spent
from streamkit.spending.estimates import tokens_in
from streamkit.spending.ledger import Entry, Ledger

if TYPE_CHECKING:
    from streamkit.agent.agent import Agent

_INTERRUPTED = "Error: This call was interrupted, and may or may not have taken effect."


# Those whose turn the run in whose tool we are already holds. A sub-agent must not wait for it.
_held: ContextVar[tuple[Budget, ...]] = ContextVar("held", default=())


class Run:
    """After a pause or an error, awaiting it or iterating over it again goes on where it stopped."""

    def __init__(self, agent: "Agent", state: State, budget: Budget | None) -> None:
        self.budget, self.max_steps, self.ledger = budget, state.max_steps, Ledger()
        self._agent, self._state = agent, state
        self._workbench = None if state.offered is None else self._bench(state.offered)
        self._events: AsyncGenerator[Event, None] | None = None
        for entry in state.entries:
            self.ledger.add(entry)
        self._context_size: int | None = None

    @property
    def messages(self) -> list[Json]:
        """The history, without the instructions. Add a user message to it for the next turn's run."""
        return self._state.messages

    @property
    def steps(self) -> list[Step]:
        return self._state.steps

    @property
    def results(self) -> list[ToolResult]:
        return self._state.results

    @property
    def paused_for(self) -> Pause | None:
        return self._state.paused_for

    @property
    def text(self) -> str:
        """The steps' texts as one answer, with nothing said twice."""
        said: list[str] = []
        for step in self.steps:
            text = step.text.strip()
            while copy := next((earlier for earlier in said if _opens_with(text, earlier)), None):
                text = "".join(text.split(maxsplit=len(copy.split()))[len(copy.split()) :])
            said += filter(None, [text])
        return "\n\n".join(said)

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for `approve` or `deny`."""
        return [call for call in self._state.waiting if self._workbench and self._workbench.awaits_approval(call)]

    def approve(self, call: ToolCall) -> None:
        self._decide(call, None)

    def deny(self, call: ToolCall, reason: str = "") -> None:
        self._decide(call, f"The user did not allow this call. {reason}".rstrip())

    def save(self) -> str:
        """JSON for `Agent.resume`, in this process or another."""
        if self._events and self._events.ag_running:  # type: ignore[attr-defined]
            raise RuntimeError("A run can be saved only while it stands still.")
        self._state.max_steps, self._state.budget = self.max_steps, self.budget._limits() if self.budget else None
        return self._state.to_json()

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

    @property
    def _budgets(self) -> list[Budget]:
        return list(dict.fromkeys(filter(None, (self._agent.budget, self.budget))))

    def _bench(self, offered: list[str]) -> Workbench:
        tools = {tool.name: tool for tool in self._agent.tools}
        if missing := [name for name in offered if name not in tools]:
            raise ValueError(f"The run was saved with the tool {missing[0]}, which this agent lacks.")
        return Workbench([tools[name] for name in offered], self._state.decisions, self._state.reads)

    def _decide(self, call: ToolCall, refusal: str | None) -> None:
        if call not in self.pending:
            raise ValueError("That call does not wait for approval. Take one from `run.pending`.")
        self._state.decisions[call.id] = refusal

    async def _to_the_end(self) -> Self:
        async for _ in self:
            pass
        return self

    async def _go_on(self) -> AsyncGenerator[Event, None]:
        state = self._state
        state.paused_for = None
        if self._workbench is None:
            may_call = state.fields.get("tool_choice") != "none"
            state.offered = await self._agent._offer(state.messages) if may_call else []
            self._workbench = self._bench(state.offered)
        async with AsyncExitStack() as stack:
            for budget in sorted(self._budgets, key=id):  # in one order, or two runs could wait for each other
                budget._admit(state.id, len(state.steps), state.entries)
                if budget not in _held.get():
                    await stack.enter_async_context(budget._turns)
            try:
                async for event in await stack.enter_async_context(aclosing(self._loop(self._workbench))):
                    yield event
            except Spent as spent:
                state.paused_for = spent.args[0]
        if state.paused_for not in (None, "approval"):
            yield _notice("paused", f"The run has reached its limit in {state.paused_for}. Raise that to go on.")

    async def _loop(self, workbench: Workbench) -> AsyncGenerator[Event, None]:
        agent, state = self._agent, self._state
        system = [{"role": "system", "content": agent.instructions}] * bool(agent.instructions)
        tools = [tool.definition for tool in workbench.tools.values()]
        self._context_size = await agent.client.context_size()
        while not state.steps or state.steps[-1].calls:
            while state.waiting:
                if workbench.awaits_approval(state.waiting[0]):
                    state.paused_for = "approval"
                    return
                for event in await self._run_tools(workbench):
                    yield event
            if len(state.steps) >= self.max_steps:
                raise Spent("steps")
            if notice := await self._make_room(tokens_in([system, tools])):
                yield notice
            fields = state.fields | {"tools": tools, "on_entry": self._spend}
            with await self._claim(agent.client, [system, tools, state.messages], steps=1):
                async with agent.client.stream([*system, *state.messages], **fields) as answer:
                    async for event in answer:
                        yield event
                    state.steps.append(step := await answer.result())
                for budget in self._budgets:
                    budget.steps_taken += 1
            state.messages.append(step.message)
            state.waiting = list(step.calls)

    async def _run_tools(self, workbench: Workbench) -> list[Event]:
        call, token = self._state.waiting[0], _held.set((*_held.get(), *self._budgets))
        try:
            results = await workbench.run_next(self._state.waiting)
        except BaseException:
            # A cancelled write may have happened, and its thread may even run on, so it must not be tried again.
            if not workbench.is_free_read(call):
                self._record([ToolResult(call, _INTERRUPTED, failed=True)])
            raise
        finally:
            _held.reset(token)
        return self._record(results)

    def _record(self, results: list[ToolResult]) -> list[Event]:
        """Before any is shown, so that a caller who leaves then cannot make a tool run twice."""
        events: list[Event] = []
        del self._state.waiting[: len(results)]
        # At three characters a token, a step's results together may take a third of the context.
        most = min(self._agent.max_result_size, (self._context_size or 10**9) // len(self.steps[-1].calls))
        for result in results:
            content = capped(result.content, most)
            self.results.append(result)
            self.messages.append({"role": "tool", "tool_call_id": result.call.id, "content": content})
            events.append(result)
            if content != result.content:
                events.append(
                    _notice("capped_result", "The middle of a long tool result was left out.", result.content)
                )
        return events

    async def _make_room(self, other_tokens: int) -> Notice | None:
        client, size = self._agent.client, self._context_size
        if not (size and (cut := where_to_cut(self.messages, other_tokens, size))):
            return None
        writer = client._fast or client
        summarise = partial(client._summarise, max_tokens=min(size // 8, 2000), on_entry=self._spend)
        # A character may be a whole token, and the summary so far and the new one need room too.
        piece_size = min(size, await writer.context_size() or size) // 2
        with await self._claim(writer, self.messages[:cut], steps=0):
            self.messages[:] = await compacted(self.messages, cut, piece_size, summarise)
        return _notice("compacted", f"The context was nearly full, so {cut} messages gave way to a summary.")

    async def _claim(self, client: Client, next_input: object, *, steps: int) -> ExitStack:
        with ExitStack() as claims:
            if budgets := self._budgets:
                dollars = await client._cost_of(tokens := tokens_in(next_input))
                for budget in budgets:
                    claims.enter_context(budget._claiming(steps, tokens, dollars))
            return claims.pop_all()

    def _spend(self, entry: Entry) -> None:
        self._state.entries.append(entry)
        self.ledger.add(entry)
        for budget in self._budgets:
            budget.spent.add(entry)


def _notice(kind: str, message: str, original: str = "") -> Notice:
    logging.getLogger("streamkit").warning("%s: %s", kind, message, extra={"kind": kind})
    return Notice(kind, message, original)


def _opens_with(text: str, earlier: str) -> bool:
    words, own = earlier.split(), text.split()
    return own[: len(words)] == words and (len(own) == len(words) or earlier[-1] in ".!?…。")
