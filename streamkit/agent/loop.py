"""Takes a run's steps: a request, its calls, and again, until the model has answered or the run must pause."""

import logging
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, ExitStack, aclosing, suppress
from contextvars import ContextVar
from functools import partial
from typing import Protocol

from streamkit.agent.answers import ASK_AGAIN, instruction_for
from streamkit.agent.calls import ToolRunner
from streamkit.agent.context import capped, compacted, where_to_cut
from streamkit.agent.repeats import count_repeats, take_repeated
from streamkit.agent.results import ToolResult
from streamkit.agent.state import State
from streamkit.agent.tools import Picker, Tool, picked_names
from streamkit.client.client import Client
from streamkit.errors import StreamError
from streamkit.events import Event, Notice
from streamkit.jsontext import Json
from streamkit.spending.budget import Account, Budget, Spent
from streamkit.spending.estimates import tokens_in
from streamkit.spending.ledger import Entry, Ledger

_INTERRUPTED = "Error: This call was interrupted, and may or may not have taken effect."

# Those whose turn the run in whose tool we are already holds. A sub-agent must not wait for it.
_held: ContextVar[tuple[Budget, ...]] = ContextVar("held", default=())


class LoopSettings(Protocol):
    """What the loop reads of an `Agent`."""

    client: Client
    tools: tuple[Tool, ...]
    pick_tools: Picker | None
    instructions: str
    max_repeats: int | None
    max_result_size: int
    budget: Budget | None


class Loop:
    def __init__(self, agent: LoopSettings, state: State, budget: Budget | None, answer_type: type | None) -> None:
        self._agent, self._state, self.budget, self.answer_type = agent, state, budget, answer_type
        self._answer_instruction = "" if answer_type is None else instruction_for(answer_type)
        self._context_size: int | None = None
        self.runner, self.ledger = self._runner_for(state.offered or []), Ledger()
        self.answers: list[object] = []
        """The typed answer once there is one, which may be None."""
        for entry in state.entries:
            self.ledger.add(entry)

    async def events(self) -> AsyncGenerator[Event, None]:
        """Go on from where the state is."""
        agent, state = self._agent, self._state
        state.paused_for = None
        if state.offered is None:
            may_call = state.fields.get("tool_choice") != "none"
            state.offered = await picked_names(agent.tools, agent.pick_tools, state.messages) if may_call else []
            self.runner = self._runner_for(state.offered)
        async with AsyncExitStack() as stack:
            for account in self._accounts:
                account.admit(state.id, len(state.steps), state.entries)
                if account.budget not in _held.get():
                    await stack.enter_async_context(account.turn())
            try:
                async for event in await stack.enter_async_context(aclosing(self._steps())):
                    yield event
                return
            except Spent as spent:
                state.paused_for = spent.args[0]
                reason = f"The run has reached its limit in {state.paused_for}. Raise that to go on."
            except _Circling as circling:
                state.paused_for, reason = "repetition", str(circling)
        yield _notice("paused", reason)

    @property
    def _accounts(self) -> list[Account]:
        """Always in one order, or two runs could wait for each other's turn."""
        return [Account(budget) for budget in sorted(set(filter(None, (self._agent.budget, self.budget))), key=id)]

    def _runner_for(self, offered: list[str]) -> ToolRunner:
        tools = {tool.name: tool for tool in self._agent.tools}
        if missing := [name for name in offered if name not in tools]:
            raise ValueError(f"The run was saved with the tool {missing[0]}, which this agent lacks.")
        return ToolRunner([tools[name] for name in offered], self._state.decisions, self._state.reads)

    async def _steps(self) -> AsyncGenerator[Event, None]:
        client, state = self._agent.client, self._state
        system = _system(self._agent.instructions, self._answer_instruction)
        tools = [tool.definition for tool in self.runner.tools]
        while not state.steps or state.steps[-1].calls:
            # At each step, since some servers tell it only once the first has loaded the weights.
            self._context_size = await client.context_size()
            while state.waiting:
                if self.runner.awaits_approval(state.waiting[0]):
                    state.paused_for = "approval"
                    return
                for event in await self._run_tools():
                    yield event
            if (most := self._agent.max_repeats) and (names := take_repeated(state.repeats, most)):
                raise _Circling(
                    f"The model has called {', '.join(map(repr, names))} {most} times with the same arguments and the "
                    "same result, so the run has paused. Check that the result tells it what it needs. For a tool "
                    "that is meant to be polled, leave read_only off and raise max_repeats."
                )
            if len(state.steps) >= state.max_steps:
                raise Spent("steps")
            if notice := await self._make_room(tokens_in([system, tools])):
                yield notice
            fields: Json = state.fields | {"tools": tools, "_on_entry": self._spend}
            with await self._claim(client, [system, tools, state.messages], steps=1):
                async with client.stream([*system, *state.messages], **fields) as answer:
                    async for event in answer:
                        yield event
                    state.steps.append(step := await answer.result())
            state.messages.append(step.message)
            state.waiting = list(step.calls)
        if self.answer_type is not None and not self.answers:
            self.answers.append(await self._typed_answer(self.answer_type))

    async def _typed_answer(self, kind: type[object]) -> object:
        client, state = self._agent.client, self._state
        with suppress(ValueError, StreamError):
            return await client.read(state.steps[-1], kind)
        messages = [*_system(self._agent.instructions), *state.messages, ASK_AGAIN]
        fields: Json = state.fields | {"tools": None, "_on_entry": self._spend}
        with await self._claim(client, messages, steps=0):
            return await client.extract(messages, kind, **fields)

    async def _run_tools(self) -> list[Event]:
        call = self._state.waiting[0]
        token = _held.set((*_held.get(), *(account.budget for account in self._accounts)))
        try:
            results = await self.runner.run_next(self._state.waiting)
        except BaseException:
            # A cancelled write may have happened, and its thread may even run on, so it must not be tried again.
            if not self.runner.is_free_read(call):
                self._record([ToolResult(call, _INTERRUPTED, failed=True)])
            raise
        finally:
            _held.reset(token)
        return self._record(results)

    def _record(self, results: list[ToolResult]) -> list[Event]:
        """Before any is shown, so that a caller who leaves then cannot make a tool run twice."""
        events: list[Event] = []
        state, calls = self._state, len(self._state.steps[-1].calls)
        del state.waiting[: len(results)]
        # At three characters a token, a step's results together may take a third of the context.
        most = min(self._agent.max_result_size, (self._context_size or 10**9) // calls)
        for result in results:
            content = capped(result.content, most)
            state.results.append(result)
            state.messages.append({"role": "tool", "tool_call_id": result.call.id, "content": content})
            events.append(result)
            if content != result.content:
                events.append(
                    _notice("capped_result", "The middle of a long tool result was left out.", result.content)
                )
        if not state.waiting:
            count_repeats(state.repeats, state.results[-calls:])
        return events

    async def _make_room(self, other_tokens: int) -> Notice | None:
        client, size, messages = self._agent.client, self._context_size, self._state.messages
        if not (size and (cut := where_to_cut(messages, other_tokens, size))):
            return None
        users = {name: value for name, value in self._state.fields.items() if name == "on_entry"}
        summarise = partial(client.summarise, max_tokens=min(size // 8, 2000), _on_entry=self._spend, **users)
        # A character may be a whole token, and the summary so far and the new one need room too.
        piece_size = min(size, await client.fast.context_size() or size) // 2
        with await self._claim(client.fast, messages[:cut], steps=0):
            messages[:] = await compacted(messages, cut, piece_size, summarise)
        return _notice("compacted", f"The context was nearly full, so {cut} messages gave way to a summary.")

    async def _claim(self, client: Client, next_input: object, *, steps: int) -> ExitStack:
        with ExitStack() as claims:
            if accounts := self._accounts:
                dollars = await client.cost_of(tokens := tokens_in(next_input))
                for account in accounts:
                    claims.enter_context(account.claim(steps, tokens, dollars))
            return claims.pop_all()

    def _spend(self, entry: Entry) -> None:
        self._state.entries.append(entry)
        self.ledger.add(entry)
        for account in self._accounts:
            account.charge(entry)


class _Circling(Exception):
    """The model repeats itself."""


def _system(*instructions: str) -> list[Json]:
    text = "\n\n".join(filter(None, instructions))
    return [{"role": "system", "content": text}] if text else []


def _notice(kind: str, message: str, original: str = "") -> Notice:
    logging.getLogger("streamkit").warning("%s: %s", kind, message, extra={"kind": kind})
    return Notice(kind, message, original)
