"""Takes a run's steps: a request, its calls, and again, until the model has answered or the run must pause."""

import logging
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing, suppress
from contextvars import ContextVar
from functools import partial
from typing import Protocol

from streamkit.agent.answers import ASK_AGAIN, instruction_for
from streamkit.agent.calls import ToolRunner
from streamkit.agent.context import capped, compacted, where_to_cut
from streamkit.agent.copies import Claim, claim_next_call
from streamkit.agent.repeats import count_repeats, take_repeated
from streamkit.agent.results import ToolResult
from streamkit.agent.state import State
from streamkit.agent.tools import Picker, Tool, picked_names
from streamkit.client.client import Client
from streamkit.client.reading import invalid_output
from streamkit.errors import CUT_REMEDIES, StreamError
from streamkit.events import Event, Finish, Notice, Step
from streamkit.jsontext import Json
from streamkit.spending.budget import Account, Budget, Spent
from streamkit.spending.estimates import tokens_in
from streamkit.spending.ledger import Entry, Ledger
from streamkit.spending.turns import Taker

_INTERRUPTED = "Error: This call was interrupted, and may or may not have taken effect."

# Inside a tool, the budgets whose turn its run holds. A sub-agent must not wait for those.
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
    claim_call: Claim | None


class Loop:
    def __init__(self, agent: LoopSettings, state: State, budget: Budget | None, answer_type: type | None) -> None:
        self._agent, self._state, self.budget, self.answer_type = agent, state, budget, answer_type
        self._answer_instruction = "" if answer_type is None else instruction_for(answer_type)
        self._context_size: int | None = None
        self.runner, self.ledger = self._runner_for(state.offered or []), Ledger()
        self.answers: list[object] = []
        """The typed answer once there is one, which may be None."""
        self.saved_at_step = len(state.steps)
        """Other copies of the run may hold the waiting calls of this step too."""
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
        for account in self._accounts:
            account.admit(state.id, len(state.steps), state.entries)
        turns = Taker([account.turns for account in self._accounts if account.budget not in _held.get()])
        try:
            await turns.take()
            async with aclosing(self._steps()) as events:
                async for event in events:
                    turns.wait_for_the_reader()
                    yield event
                    await turns.take()
            return
        except Spent as spent:
            state.paused_for = spent.args[0]
            reason = f"The run has reached its limit in {state.paused_for}. Raise that to go on."
        except _Circling as circling:
            state.paused_for, reason = "repetition", str(circling)
        finally:
            turns.leave()
        yield _notice("paused", reason)

    @property
    def _accounts(self) -> list[Account]:
        return [Account(budget) for budget in {self._agent.budget, self.budget} if budget]

    def _runner_for(self, offered: list[str]) -> ToolRunner:
        tools = {tool.name: tool for tool in self._agent.tools}
        if missing := [name for name in offered if name not in tools]:
            raise ValueError(
                f"The run was saved with the tool {missing[0]}, which this agent lacks. Give it that tool."
            )
        return ToolRunner([tools[name] for name in offered], self._state.decisions)

    async def _steps(self) -> AsyncGenerator[Event, None]:
        client, state = self._agent.client, self._state
        system = _system(self._agent.instructions, self._answer_instruction)
        tools = [tool.definition for tool in self.runner.tools]
        while not state.steps or state.steps[-1].calls:
            self._context_size = await client.context_size()
            while state.waiting:
                if self.runner.awaits_approval(state.waiting[0]):
                    state.paused_for = "approval"
                    return
                for event in await self._run_tools():
                    yield event
            self._pause_if_circling()
            if len(state.steps) >= state.max_steps:
                raise Spent("steps")
            if notice := await self._make_room(tokens_in([system, tools])):
                yield notice
            fields: Json = state.fields | {"tools": tools, "_on_entry": self._spend}
            with await self._claim(client, [system, tools, state.messages], steps=1):
                async with client.stream([*system, *state.messages], **fields) as answer:
                    async for event in answer:
                        yield event
                    step = await answer.result()
            if not step.calls and self.answer_type is None:  # A typed answer that was cut is asked for again.
                _require_whole(step)
            state.steps.append(step)
            state.messages.append(step.message)
            state.waiting = list(step.calls)
        if self.answer_type is not None and not self.answers:
            self.answers.append(await self._typed_answer(self.answer_type))

    def _pause_if_circling(self) -> None:
        most = self._agent.max_repeats
        if most and (names := take_repeated(self._state.repeats, most)):
            raise _Circling(
                f"The model has called {', '.join(map(repr, names))} {most} times with the same arguments and the "
                "same result, so the run has paused. Check that the result tells it what it needs. For a tool "
                "that is meant to be polled, raise max_repeats."
            )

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
        if len(self._state.steps) == self.saved_at_step and self.runner.would_write(call):
            await claim_next_call(self._state, self._agent.claim_call)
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
                message = "The middle of a long tool result was left out. Have the tool return less at a time."
                events.append(_notice("capped_result", message, result.content))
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
        cause = f"The context was nearly full, so {cut} messages gave way to a summary."
        return _notice("compacted", f"{cause} To keep more, give the model a longer context.")

    async def _claim(self, client: Client, next_input: object, *, steps: int) -> ExitStack:
        with ExitStack() as claims:
            if accounts := self._accounts:
                tokens = tokens_in(next_input)
                dollars = await client.cost_of(tokens)
                for account in accounts:
                    if dollars is None:
                        account.do_without_a_price(is_hosted=client.is_hosted)
                    claims.enter_context(account.claim(steps, tokens, dollars))
            return claims.pop_all()

    def _spend(self, entry: Entry) -> None:
        self._state.entries.append(entry)
        self.ledger.add(entry)
        for account in self._accounts:
            account.charge(entry)


class _Circling(Exception):
    """The model repeats itself."""


def _require_whole(step: Step) -> None:
    """Half an answer can say the opposite of the whole, so it must not end a run."""
    cut_by = Finish(step.finish_reason or "").cut_by
    if cut_by:
        raise invalid_output(step, f"{cut_by} ended the answer before it was whole.", CUT_REMEDIES[cut_by], 422)


def _system(*instructions: str) -> list[Json]:
    text = "\n\n".join(filter(None, instructions))
    return [{"role": "system", "content": text}] if text else []


def _notice(kind: str, message: str, original: str = "") -> Notice:
    logging.getLogger("streamkit").warning("%s: %s", kind, message, extra={"kind": kind})
    return Notice(kind, message, original)
