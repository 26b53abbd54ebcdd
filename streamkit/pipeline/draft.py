"""One try at a step, as a value that stages review."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

from streamkit.errors import StreamError
from streamkit.events import Finish, Notice, ToolCall
from streamkit.request import Request


@dataclass(frozen=True, slots=True)
class Fault:
    """What is wrong with a try. A stage only names it, and streamkit decides whether the model is asked again."""

    cause: str
    """What was wrong, as a sentence for the log. It holds none of the model's text."""
    message: str = ""
    """What to tell the model in a second try. Without one, the same request is sent."""
    _: KW_ONLY
    error: StreamError | None = None
    """What the caller gets if no second try mends the step. Without one, the step is then delivered as it is."""
    kind: str = "objection"
    """Its row in the table of further requests. A stage of your own keeps the default."""

    @classmethod
    def of(cls, error: StreamError) -> Self:
        """The fault of a try that has ended in `error`."""
        return cls(error.cause, error=error, kind=error.kind)


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    """One try at a step, when its response has ended."""

    request: Request
    """The request that it answers."""
    said: str = ""
    """The text that has streamed past the reviewing stage, and so can no longer be changed."""
    held: str = ""
    """The text that has not left yet, and follows `said`."""
    calls: tuple[ToolCall, ...] = ()
    """In the model's order. None has left yet."""
    finish: Finish = field(default_factory=lambda: Finish("stop"))
    """How the step ended."""
    fault: Fault | None = None
    """What is wrong with it so far."""
    faulty_text: str = ""
    """Text that leaves only if the fault stands, such as the markup of a call that cannot be read."""
    notices: tuple[Notice, ...] = ()
    """Those that have not left yet."""
    raw_text: str | None = None
    """What the model wrote before the server's parser read it, where the server can tell."""
    raw_text_is_exact: bool = False
    """Whether `raw_text` is known to have every space. Some tokenizers drop the one before a punctuation mark."""
    has_reasoned: bool = False
    """Whether the model gave any reasoning."""
    other_output: frozenset[str] = frozenset()
    """The names of the fields that hold output other than text and calls, such as `refusal` or `audio`."""
    was_ended_by_stage: bool = False
    """Whether a stage ended it before the server did."""
    earlier: Draft | None = None
    """In a second try, the first one. It has the calls as this stage left them."""

    @property
    def text(self) -> str:
        """The whole answer: `said` and `held`."""
        return self.said + self.held

    @property
    def has_output(self) -> bool:
        """Whether it has text, a call or other output. Reasoning does not count."""
        return bool(self.calls or self.other_output or self.text.strip() or self.faulty_text.strip())

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. A review may change `held`, `calls`, `finish`, `fault` and `notices`."""
        return replace(self, **changes)

    def with_notice(self, notice: Notice) -> Self:
        """A copy with one more notice."""
        return replace(self, notices=(*self.notices, notice))
