"""The options of the transport, the middleware and the proxy."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import TypedDict

from streamkit.exchange.setup import Setup
from streamkit.extras import needs_extra
from streamkit.fitting import REMEDIES, Remedy
from streamkit.limits import MIB, Limits
from streamkit.observing.archive import Archive
from streamkit.observing.hook import NoticeHook, RequestNotice
from streamkit.observing.observer import Listener
from streamkit.pipeline.stage import Pipeline, StageLike
from streamkit.stages import default_pipeline


class Options(TypedDict, total=False):
    """The keywords of the transports, `http_client`, `async_http_client` and `Middleware`."""

    pipeline: StageLike | None
    """By default `default_pipeline()`."""
    stages: Sequence[StageLike]
    """To run after the pipeline's own."""
    remedies: Sequence[Remedy]
    """Your own ways to change a request that the server has refused. They are tried before the built-in ones."""
    limits: Limits | None
    """By default `Limits()`."""
    on_notice: Callable[[RequestNotice], object] | None
    """Called with each notice. A failure comes as a notice too, with the error's kind."""
    observe_only: bool
    """Report what would have been done, and change nothing."""
    profiles: bool
    """Apply each model's advised sampling and its default for thinking. History rules always apply."""
    aliases: Mapping[str, str]
    """For a name that clients use, the model whose profile applies."""
    raw_tokens: bool
    """On vLLM, check each step with tools against its raw tokens. On by default."""
    translate: bool
    """Serve Responses and Messages from chat completions. By default a transport does so where nothing is lost."""
    stream_calls: bool
    """Let a call that is still being written after a second begin to leave."""
    for_agents: bool
    """`stream_calls`, and the cut of an answer that loops."""
    save_to: str | os.PathLike[str] | None
    """A folder in which each faulty exchange is saved for `streamkit replay`."""
    save_limit: int
    """The most bytes that the folder's recordings may take."""
    save_rotate: bool
    """At that limit, drop the oldest recordings and go on saving."""
    metrics: bool
    """Count in prometheus_client's default registry."""


def setup_for(options: Options) -> Setup:
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(sorted(Options.__optional_keys__))
        raise TypeError(f"streamkit has no option {min(unknown)!r}. Its options are {known}.")
    if not isinstance(limits := options.get("limits") or Limits(), Limits):
        raise TypeError(f"limits must be a streamkit.Limits, not {type(limits).__name__}.")
    pipeline = default_pipeline() if (given := options.get("pipeline")) is None else Pipeline(given)
    pipeline = Pipeline(pipeline, *options.get("stages", ()))
    only_observes, for_agents = options.get("observe_only", False), options.get("for_agents", False)
    remedies = tuple(options.get("remedies", ()))
    if not all(isinstance(remedy, Remedy) for remedy in remedies):
        raise TypeError("remedies must be a list of streamkit.Remedy values.")
    return Setup(
        Pipeline(*pipeline.stages) if only_observes else pipeline,
        limits,
        only_observes=only_observes,
        for_framework=True,
        raw_tokens=options.get("raw_tokens", True),
        streams_calls=options.get("stream_calls", for_agents) and not only_observes,
        cuts_loops=for_agents,
        remedies=(*remedies, *REMEDIES),
        fills_defaults=options.get("profiles", False),
    )


def listeners_for(options: Options) -> Iterator[Listener]:
    if options.get("metrics"):
        with needs_extra("metrics"):
            from streamkit.observing.metrics import METRICS
        yield METRICS
    if find_spec("opentelemetry") and find_spec("opentelemetry.trace"):
        from streamkit.observing.tracing import Tracing

        yield Tracing()
    if (on_notice := options.get("on_notice")) is not None:
        yield NoticeHook(on_notice)
    if folder := options.get("save_to"):
        yield Archive(folder, options.get("save_limit") or 64 * MIB, rotates=options.get("save_rotate", False))
