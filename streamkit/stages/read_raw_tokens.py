"""Reads what the model wrote before vLLM's tool parser did."""

import copy
from collections.abc import Iterator
from dataclasses import replace

from streamkit.errors import Failure, StreamError
from streamkit.events import Answered, Ask, Event, Extra, Finish, Notice, Reasoning, SecondTry, Text, ToolCall, Usage
from streamkit.jsontext import as_list
from streamkit.pipeline.chain import Chain
from streamkit.pipeline.stage import Context, Output, RoutedStage, Stage
from streamkit.request import Request
from streamkit.stages.extract_tool_calls import ExtractToolCalls
from streamkit.stages.overruling import RawReading, overruled
from streamkit.stages.split_reasoning import SplitReasoning


def asking_for_tokens(request: Request) -> Request:
    """Only for vLLM, since SGLang refuses the field. The usage shows whether all the ids have come."""
    if not _is_readable(request) or request.body.get("return_token_ids"):
        return request
    if not request.is_streamed or request.wants_usage:
        return request.replace(return_token_ids=True)
    return request.replace(return_token_ids=True, stream_options={"include_usage": True})


def _is_readable(request: Request) -> bool:
    return request.allows_calls and request.has_one_choice and request.body.get("include_reasoning") is not False


class ReadRawTokens(RoutedStage):
    """Where vLLM has sent the step's token ids, reads their text, and lets that overrule the server's parser.

    It recovers a call that the parser swallowed or damaged, and withdraws one that the text only shows.
    """

    def begin(self, context: Context) -> None:
        self._handlers = {}
        if not (context.request.body.get("return_token_ids") and _is_readable(context.request)):
            return
        self._handlers = {Text: self._text, Reasoning: self._reasoning, Extra: self._extra, Usage: self._usage}
        self._handlers |= {ToolCall: self._hold, SecondTry: self._hold_the_rest}
        self._handlers |= {Finish: self._finish, Failure: self._release, Answered: self._compare}
        self._context, self._room = context, context.limits.held_size
        self._ids: list[int] = []
        self._count: int | None = None
        self._hides_ids = context.request.hides_token_ids
        self._said = bytearray()  # a string for each token would take fifteen times the memory
        self._held: list[Event] = []
        self._opens_with_reasoning = False
        if not context.request.is_streamed:  # nothing leaves before the end, so the text can still be replaced
            self._handlers[Text] = self._hold

    def _text(self, event: Text) -> Output:
        self._room -= len(event.text)
        if self._room >= 0:
            self._said += event.text.encode("utf-8", "surrogatepass")
        return event

    def _text_so_far(self) -> str:
        return self._said.decode("utf-8", "surrogatepass")

    def _reasoning(self, event: Reasoning) -> Event:
        self._opens_with_reasoning = not self._text_so_far().strip()
        self._route(Reasoning, None)
        return event

    def _extra(self, event: Extra) -> Output:
        ids = as_list(event.choice_fields.get("token_ids"))
        self._room -= len(ids)
        if self._room >= 0:
            self._ids += ids
        return [] if ids and self._hides_ids else event

    def _usage(self, usage: Usage) -> Event:
        self._count = usage.completion_tokens
        return usage

    def _hold(self, event: Event) -> Output:
        self._held.append(event)
        return []

    def _hold_the_rest(self, wish: SecondTry) -> Output:
        """The markup that the server left unreadable may be whole in the raw text."""
        self._route(Text, self._hold)
        self._route(Notice, self._hold)
        return self._hold(wish)

    def _release(self, last: Finish | Failure) -> list[Event]:
        return [*self._held, last]

    def _finish(self, finish: Finish) -> Output:
        # Older releases of vLLM leave out the ids of what the parser held back.
        are_whole = self._room >= 0 and self._count in (None, len(self._ids))
        ids = self._ids if finish.stop_string else self._ids[:-1]  # the last one ends the turn
        if not (ids and are_whole) or finish.cut_by or finish.at_token_limit:
            return self._release(finish)
        self._last = finish
        return Ask({"model": self._context.request.model, "tokens": ids}, "detokenize")

    def _compare(self, answer: Answered) -> Iterator[Event]:
        raw = self._read(answer.text.partition(self._last.stop_string)[0] if self._last.stop_string else answer.text)
        if raw.error and raw.error.kind == "truncated_call":
            yield from self._release(Failure(raw.error))
        elif raw.error or not answer.text:
            yield from self._release(self._last)
        else:
            raw.concede([event for event in self._held if isinstance(event, ToolCall)], self._context)
            yield from overruled(self._text_so_far(), self._held, raw, self._context.request)
            # The server's `tool_calls` may have been for a call that is now withdrawn. The gate says so if any is left.
            yield self._last.replace(reason="stop") if raw.refused else self._last

    def _read(self, text: str) -> RawReading:
        """Through the pipeline's own stages for text, with the options that the user gave them."""
        stages = tuple(
            self._for_raw_text(s) for s in self._context.stages if isinstance(s, SplitReasoning | ExtractToolCalls)
        )
        chain, events = Chain(replace(self._context, stages=stages, for_framework=False)), list[Event]()
        try:
            events += chain.push(Text(text))
            next(chain.end([self._last]))
        except StopIteration as stop:
            events += stop.value
        except StreamError as error:
            events.append(Failure(error))
        return RawReading(events)

    def _for_raw_text(self, stage: Stage) -> Stage:
        if isinstance(stage, SplitReasoning) and self._opens_with_reasoning:  # the prompt may have held the opener
            stage = copy.copy(stage)
            stage.prompt_opens = True
        return stage
