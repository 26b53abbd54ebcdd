"""One response: bytes in, events out."""

from collections.abc import Iterator
from functools import reduce

from streamkit.errors import Failure, StreamError
from streamkit.events import Answered, Event, Finish, Step, Usage
from streamkit.exchange.gate import Gate
from streamkit.exchange.intake import Intake
from streamkit.exchange.usage import add_usage
from streamkit.limits import Limits, exceeded
from streamkit.pipeline import Context, Pipeline
from streamkit.pipeline.chain import Chain
from streamkit.profiles import Profile, profile_for
from streamkit.request import Request
from streamkit.stages import SplitReasoning, SurfaceErrors


class _SplitOffReasoning(SplitReasoning):
    def _leaves_tokens(self, context: Context) -> bool:
        return True  # the whole text is arguments


FOR_JSON = SurfaceErrors() | _SplitOffReasoning()


class Exchange:
    """A pump feeds `intake`, runs each of `regenerations`, and passes all that comes out through `gate`."""

    def __init__(
        self,
        request: Request,
        pipeline: Pipeline,
        limits: Limits,
        *,
        profile: Profile | None = None,
        for_framework: bool = False,
        only_observes: bool = False,
    ) -> None:
        """`for_framework` says that the output goes back on the wire, so that no transcript is needed."""
        self.request, self.pipeline, self.limits = request, pipeline, limits
        self.profile = profile = profile or profile_for(request.model)

        def new_chain(choice: int) -> Chain:
            context = Context(
                request=request,
                profile=profile,
                limits=limits,
                choice=choice,
                stages=pipeline.stages,
                for_framework=for_framework,
            )
            return Chain(context)

        refuses_empty = any(isinstance(stage, SurfaceErrors) and not stage.allow_empty for stage in pipeline.stages)
        self.intake = Intake(request, limits, new_chain)
        self.gate = Gate(request, limits, refuses_empty=refuses_empty, room=0 if for_framework else limits.held_size)
        self.ending: list[Event] = []
        """The stages' last events, once `regenerations` is exhausted."""
        self._regeneration_usage: list[Usage] = []
        self._is_closed, self._only_observes = False, only_observes

    def keep_chunk_bytes(self) -> None:
        """Let chunks leave as they came. An async stage sees single events, so then none can."""
        self.intake.marks_untouched = not self.pipeline.async_stages

    def regenerations(self) -> Iterator["Exchange"]:
        """End the stages. The pump sends each exchange's request, and reads its response before it goes on."""
        ending = self.intake.ending()
        try:
            wanted = next(ending)
            while True:
                if self._only_observes:
                    wanted = ending.send(Answered(only_observed=True))
                    continue
                body = wanted.body | {"stream": True}
                if self.intake.envelope.has_usage:
                    body["stream_options"] = {"include_usage": True}
                yield (child := Exchange(Request(body), FOR_JSON, self.limits, profile=self.profile))
                self._regeneration_usage += filter(None, [child.gate.usage])
                wanted = ending.send(child._as_answer())
        except StopIteration as stop:
            self.ending = [
                reduce(add_usage, self._regeneration_usage, event) if isinstance(event, Usage) else event
                for event in stop.value
            ]

    def close(self) -> list[Event]:
        # An async stage may have dropped the failure.
        self.gate.admit([event for event in self.ending if isinstance(event, Failure)])
        events, self._is_closed = self.gate.close(), True
        if self.gate.error:
            self.gate.error.partial = self.step(0)
        return events

    def result(self, choice: int) -> Step:
        if self.gate.error:
            raise self.gate.error
        if not self._is_closed:
            raise RuntimeError("The stream was left before its end, so it has no result.")
        if choice not in self.gate.transcripts:
            raise ValueError(f"The response has no choice {choice}, only {sorted(self.gate.transcripts)}.")
        if self.gate.transcripts[choice].room < 0:
            error = exceeded(self.limits, "held_size")
            error.partial = self.step(choice)
            raise error
        return self.step(choice)

    def step(self, choice: int) -> Step:
        return self.gate.transcripts[choice].step(self.gate.usage, self.intake.envelope.reasoning_fields)

    def _as_answer(self) -> Answered:
        try:
            step = self.result(0)
        except StreamError as error:
            return Answered(fault=str(error).removesuffix(error.remedy).rstrip(), status=error.status)
        if cut_by := Finish(step.finish_reason or "").cut_by:
            return Answered(fault=f"{cut_by} ended its answer.")
        return Answered(step.text)
