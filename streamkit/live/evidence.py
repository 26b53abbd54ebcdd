"""Counts what a server's steps show of its parsers."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from streamkit.dialects.reasoning import CLOSERS
from streamkit.drivers.replay import replay
from streamkit.events import Finish, Notice, Step
from streamkit.jsontext import Json, dump_bytes
from streamkit.pipeline import Pipeline
from streamkit.request import Request
from streamkit.stages import ExtractToolCalls, SplitReasoning
from streamkit.wire.chat.plain import PlainChoice
from streamkit.wire.recording import Recording

_THINKING = ("reasoning_in_text", "reasoning_closer")


@dataclass(slots=True)
class Evidence:
    """Each figure counts steps. Those that the parser did not read are counted by their dialect."""

    parsed: int = 0
    """The server delivered calls."""
    leaked: Counter[str] = field(default_factory=Counter)
    swallowed: Counter[str] = field(default_factory=Counter)
    """The raw tokens hold a call, and nothing of it arrived."""
    empty: int = 0
    """Nothing arrived, and there are no raw tokens to say why."""
    thought_aloud: int = 0
    only_thought: int = 0
    cut: int = 0

    def add_plain(self, request: Json, choice: PlainChoice, raw: str | None) -> None:
        """A step as the server sent it, with the model's own text if that is known."""
        shown = _read(request, choice.text)
        self.thought_aloud += any(notice.kind in _THINKING for notice in shown.notices)
        if Finish(choice.finish_reason or "").cut_by:
            self.cut += choice.finish_reason == "length"
        elif choice.calls:
            self.parsed += 1
        elif shown.calls:
            self.leaked.update(_dialects_of_whole_calls(shown))
        elif choice.reasoning.strip() and not choice.text.strip() and not (raw and any(c in raw for c in CLOSERS)):
            self.only_thought += 1
        elif raw is not None:
            self.swallowed.update(_dialects_of_whole_calls(_read(request, _after_thinking(raw))))
        elif choice.finish_reason in ("stop", "tool_calls") and not Request(request).follows_tool_result:
            self.empty += not choice.text.strip()

    def add_mended(self, step: Step) -> None:
        """A step that has been through the pipeline, whose notices say what it was."""
        dialects, kinds = _dialects(step.notices), {notice.kind for notice in step.notices}
        self.thought_aloud += not kinds.isdisjoint(_THINKING)
        if dialects:
            self.leaked.update(dialects)
        elif "swallowed_call" in kinds:
            self.swallowed["whole"] += 1  # the notice names no dialect
        elif step.calls:
            self.parsed += 1
        elif "missing_call" in kinds:
            self.empty += 1


def _read(request: Json, text: str) -> Step:
    whole = {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]}
    recording = Recording(body=dump_bytes(whole), request=request)
    return replay(recording, Pipeline(SplitReasoning(), ExtractToolCalls())).steps[0]


def _after_thinking(raw: str) -> str:
    """The prompt may have opened the block, and a call that is only rehearsed there is rightly not delivered."""
    return re.split("|".join(map(re.escape, CLOSERS)), raw)[-1]


def _dialects_of_whole_calls(step: Step) -> list[str]:
    """No parser is to blame for a call that the model broke."""
    return [] if any(call.broken for call in step.calls) else _dialects(step.notices)


def _dialects(notices: Iterable[Notice]) -> list[str]:
    named = (re.search(r"\((.+?)\)", notice.message) for notice in notices if notice.kind == "text_call")
    return [found[1] for found in named if found][:1]
