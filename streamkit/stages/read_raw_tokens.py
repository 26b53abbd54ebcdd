"""Reads what the model wrote before vLLM's tool parser did."""

import copy
from collections.abc import Iterator
from dataclasses import replace

from streamkit.errors import Failure, StreamError
from streamkit.events import Event, Finish, Reasoning, Text
from streamkit.pipeline import Draft
from streamkit.pipeline.chain import Chain
from streamkit.pipeline.stage import Context, Output, RoutedStage, Stage
from streamkit.request import Request
from streamkit.stages.extract_tool_calls import ExtractToolCalls
from streamkit.stages.overruling import RawReading, overruled
from streamkit.stages.split_reasoning import SplitReasoning


def has_readable_tokens(request: Request) -> bool:
    """vLLM hides the ids where it hides the reasoning."""
    return request.allows_calls and request.has_one_choice and request.body.get("include_reasoning") is not False


class ReadRawTokens(RoutedStage):
    """Where vLLM can send the step's token ids, reads their text, and lets that overrule the server's parser.

    It recovers a call that the parser swallowed or damaged, and withdraws one that the text only shows.
    """

    def prepare(self, request: Request) -> Request:
        """Only vLLM is asked, since SGLang refuses the field. The usage shows whether all the ids have come."""
        if not (request.gives_token_ids and has_readable_tokens(request)) or request.body.get("return_token_ids"):
            return request
        if request.is_streamed and not request.wants_usage:
            return request.replace(return_token_ids=True, stream_options={"include_usage": True})
        return request.replace(return_token_ids=True)

    def begin(self, context: Context) -> None:
        self._context, self._handlers = context, {}
        self._held: list[Event] = []
        self._has_text = self._opens_with_reasoning = False
        if not (context.request.body.get("return_token_ids") and has_readable_tokens(context.request)):
            return
        self._handlers = {Text: self._first_text, Reasoning: self._first_reasoning}
        if not context.request.is_streamed:
            # Nothing leaves before the end anyway, and text that is held can still be replaced.
            self._handlers |= {Text: self._hold, Finish: self._release, Failure: self._release}

    def _first_text(self, event: Text) -> Event:
        if event.text.strip():
            self._has_text = True
            self._route(Text, None)
        return event

    def _first_reasoning(self, event: Reasoning) -> Event:
        self._opens_with_reasoning = not self._has_text
        self._route(Reasoning, None)
        return event

    def _hold(self, event: Text) -> Output:
        self._held.append(event)
        return []

    def _release(self, last: Finish | Failure) -> list[Event]:
        return [*self._held, last]

    def review(self, draft: Draft) -> Draft:
        if not draft.raw_text or self._follows_a_filter():
            return draft
        raw = self._read(draft.raw_text, draft.finish)
        if raw.error and raw.error.kind == "truncated_call":
            raise raw.error
        if raw.error:
            return draft
        raw.concede(draft.calls, self._context)
        return overruled(draft, raw)

    def _follows_a_filter(self) -> bool:
        """The raw text would bring back what a user's earlier stage has taken out, as one that redacts does."""
        for stage in self._context.stages:
            if isinstance(stage, ReadRawTokens):
                break
            hooks = ("feed", "flush", "review")
            is_passive = all(getattr(type(stage), hook) is getattr(Stage, hook) for hook in hooks)
            if not (is_passive or type(stage).__module__.startswith("streamkit.stages.")):
                return True
        return False

    def _read(self, text: str, finish: Finish) -> RawReading:
        chain = Chain(replace(self._context, stages=tuple(self._stages_for_text()), for_framework=False))
        try:
            return RawReading([*chain.push(Text(text)), *chain.end([finish])])
        except StreamError as error:
            return RawReading([Failure(error)])

    def _stages_for_text(self) -> Iterator[Stage]:
        """The pipeline's own, so that the raw text is read with the options that the user gave them."""
        for stage in self._context.stages:
            if isinstance(stage, SplitReasoning) and self._opens_with_reasoning:
                # The server has found reasoning, so the prompt may have held the opener.
                opened = copy.copy(stage)
                opened.prompt_opens = True
                yield opened
            elif isinstance(stage, SplitReasoning | ExtractToolCalls):
                yield stage
