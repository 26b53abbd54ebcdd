"""What a stage is, and the value that joins stages."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from streamkit.dialects.scanner import Watch
from streamkit.events import Event, Notice
from streamkit.limits import Limits
from streamkit.pipeline.draft import Draft
from streamkit.profiles import Profile
from streamkit.request import Request

Output = Event | Iterable[Event]
Handler = Callable[[Any], Output]
AsyncStage = Callable[[AsyncIterator[Event]], AsyncIterator[Event]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    """What a stage may know about the response that it works on."""

    request: Request
    """The request that the response answers."""
    profile: Profile
    """That of the request's model."""
    limits: Limits
    """A stage that holds text back should keep to `held_size`."""
    choice: int = 0
    """Which of the request's `n` answers this copy of the stage works on."""
    stages: tuple[Stage, ...] = field(default=(), repr=False)
    """All of the pipeline's stages, as they were given."""
    for_framework: bool = False
    """Whether the result goes back on the wire, to a client that knows nothing of streamkit."""
    cuts_loops: bool = False
    """Whether the caller has asked for an answer that loops to be cut, as `for_agents` does."""


class Stage:
    """One part of a pipeline. Override any of the five methods."""

    reviews_last: ClassVar[bool] = False
    """Whether `review` waits until every stage has had its turn, and so sees the step as it will leave."""

    def prepare(self, request: Request) -> Request | Iterable[Request | Notice]:
        """Give the request to send, perhaps as `request.replace(...)`, and a `Notice` for each change.

        It runs on the stage itself, which all requests share, and not in `wrap`, whose request has left already.
        """
        return request

    def begin(self, context: Context) -> None:
        """Set up state. It runs on a fresh shallow copy of the stage for each choice of each response."""

    def feed(self, event: Event) -> Output:
        """Give what takes the event's place: the event itself, or any number of events.

        A `Finish` in mid-stream ends the step there, and closes the upstream.
        """
        return event

    def flush(self) -> Iterable[Event]:
        """Give what is still held. It runs once at the end, also after a failure."""
        return ()

    def review(self, draft: Draft) -> Draft:
        """Judge the whole step: give the draft back, or a copy with other calls, more notices or a `Fault`.

        It runs once, after `flush`, unless the step has failed already.
        """
        return draft

    def __or__(self, other: StageLike) -> Pipeline:
        return Pipeline(self, other)

    def __ror__(self, other: StageLike) -> Pipeline:
        return Pipeline(other, self)


class Passage(NamedTuple):
    """The coming text that a stage would hand on unchanged, however it is cut."""

    size: int
    """The most characters."""
    watch: Watch | None = None
    """It finds where the passage ends sooner."""


class RoutedStage(Stage):
    """A stage that names a handler for each type of event, so that it is not called for the others."""

    _handlers: dict[type[Event], Handler]
    _on_change: Callable[[], None] | None = None

    def _route(self, kind: type[Event], handler: Handler | None) -> None:
        """Change a handler in mid-stream. None means that the stage is done with such events."""
        if handler:
            self._handlers[kind] = handler
        else:
            del self._handlers[kind]
        if self._on_change:
            self._on_change()

    def _passage(self, kind: type[Event]) -> Passage | None:
        """What its present handler for `Text` or `Reasoning` need not see until that has left."""
        return None

    def feed(self, event: Event) -> Output:
        handler = self._handlers.get(type(event))
        return handler(event) if handler else event


class _FunctionStage(Stage):
    def __init__(self, function: Handler) -> None:
        self._function = function

    def feed(self, event: Event) -> Output:
        return self._function(event)

    def __repr__(self) -> str:
        return _name(self._function)


class Pipeline:
    """Stages in order. It holds no state, so one value serves any number of streams at once."""

    __slots__ = ("async_stages", "stages")

    def __init__(self, *stages: StageLike) -> None:
        self.stages: tuple[Stage, ...] = ()
        """The sync ones, in order. A function has become a `Stage`."""
        self.async_stages: tuple[AsyncStage, ...] = ()
        """The async generators, which run after them."""
        for stage in stages:
            for part in (*stage.stages, *stage.async_stages) if isinstance(stage, Pipeline) else (stage,):
                self._add(part)

    def _add(self, stage: Any) -> None:
        if inspect.isasyncgenfunction(stage):
            self.async_stages += (stage,)
        elif fault := _why_no_stage(stage):
            raise TypeError(
                f"{_name(stage)} is not a stage: {fault}. A stage is an instance of a Stage subclass, "
                "a plain function from one event to events, or an async generator function over events."
            )
        elif self.async_stages:
            raise TypeError(
                f"{_name(stage)} follows the async generator {_name(self.async_stages[-1])}, "
                "but async generators must come last in a pipeline."
            )
        else:
            self.stages += (stage if isinstance(stage, Stage) else _FunctionStage(stage),)

    def __or__(self, other: StageLike) -> Pipeline:
        return Pipeline(self, other)

    def __ror__(self, other: StageLike) -> Pipeline:
        return Pipeline(other, self)

    def __repr__(self) -> str:
        return f"Pipeline({', '.join(map(_name, (*self.stages, *self.async_stages)))})"


StageLike = Stage | Pipeline | Callable[[Event], Output] | AsyncStage


def require_sync(pipeline: Pipeline, remedy: str) -> None:
    if pipeline.async_stages:
        name = _name(pipeline.async_stages[0])
        raise TypeError(f"The stage {name} is an async generator, which needs an async driver. {remedy}")


def _why_no_stage(stage: object) -> str:
    if isinstance(stage, type):
        return "it is a class, so call it"
    if not (isinstance(stage, Stage) or callable(stage)):
        return "it cannot be called"
    methods = (
        (stage.prepare, stage.begin, stage.feed, stage.flush, stage.review) if isinstance(stage, Stage) else (stage,)
    )
    if any(inspect.iscoroutinefunction(m) or inspect.isasyncgenfunction(m) for m in methods):
        return "it is async, but not a generator over all events"
    if inspect.isfunction(stage) and not inspect.signature(stage).parameters:
        return "it takes no event, so call it"
    return ""


def _name(stage: object) -> str:
    if isinstance(stage, Stage) and type(stage).__repr__ is object.__repr__:
        return type(stage).__name__
    return getattr(stage, "__name__", None) or repr(stage)
