"""A generated stream with the one outcome that it requires, and how it is put on the wire."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from streamkit.jsontext import Json
from streamkit.testing.fuzzing.chooser import Chooser
from streamkit.testing.fuzzing.cutting import cut_delta, reframed
from streamkit.testing.fuzzing.truth import MeantCall
from streamkit.testing.fuzzing.upstream import Plan
from streamkit.testing.replies import DONE, chunk, event
from streamkit.wire.recording import Recording


@dataclass(frozen=True, kw_only=True)
class Expected:
    """The one right outcome of a `Scenario`."""

    text: str | None = ""
    """Up to white space, unless the stream is `untouched`. None where an error makes it open."""
    reasoning: str | None = ""
    """As `text`, for the model's thinking."""
    calls: Sequence[MeantCall] = ()
    """Those that the model meant, in order."""
    error: str | None = None
    """The kind of error that it must end in, if any."""
    may_fail: bool = False
    """Whether any clear error will do as well."""
    untouched: bool = False
    """Whether the text must be exact."""
    holds_a_loop: bool = False
    """Whether a loop left before it was cut, so that a second run would cut it again."""
    notice: str = ""
    """A kind of notice that must be given."""
    keeps: tuple[bytes, ...] = ()
    """What must survive on the wire."""


@dataclass(frozen=True, kw_only=True)
class Dialogue:
    """A case that one response cannot hold: what the server does, and what must pass between it and streamkit."""

    plan: Plan
    expected: Expected
    request: Json = field(default_factory=dict)
    """The fields in which the client's request differs from the usual one."""
    generations: int | None = 1
    """How often the model must be set to work. None where one and two are both right."""
    status: int = 200
    """That of the client's response."""
    is_told: bool | None = None
    """Whether a second try must carry a message for the model, or must be the same request."""
    must_read: Sequence[str] = ()
    """Words of the client's that the model must get, however the request is fitted."""
    is_healthy: bool = False
    """Whether nothing is wrong with the step, so that nothing may change in either direction."""
    needs_a_stream: bool = False
    """Whether a client that asks for no stream would rightly get other calls."""


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A response to test with, and what must come of it."""

    fault: str
    """The kind of case, as `skip` names it."""
    law: str
    """The law that any other outcome breaks."""
    recording: Recording
    """The response, with its request and its cuts."""
    uncut: Recording
    """The same response in as few pieces as it can have."""
    expected: Expected | None
    """None where any outcome will do that is not a crash."""
    is_generated: bool = True
    """False for one that was made from a user's recording."""
    dialogue: Dialogue | None = None
    """For a case that is run against a scripted server. `recording` then has only the answers that it plans."""


@dataclass(kw_only=True)
class Script:
    """A response before it is cut."""

    deltas: list[Json]
    expected: Expected
    finish: str | None = "stop"
    tail: bytes = DONE
    request: Json = field(default_factory=dict)
    regenerated: list[Json] | None = None
    """The deltas of a second try, if the server has one ready."""
    connection_lost: bool = False

    def record(self, request: Json, chooser: Chooser | None) -> Recording:
        deltas = [piece for delta in self.deltas for piece in cut_delta(delta, chooser)] if chooser else self.deltas
        chunks = [chunk({"role": "assistant", "content": ""}), *map(chunk, deltas)]
        if self.finish:
            chunks.append(chunk({}, self.finish))
        parts = [*map(event, chunks), self.tail]
        answers: tuple[str, ...] = ()
        if self.regenerated is not None:
            answers = (b"".join(map(event, [*map(chunk, self.regenerated), chunk({}, "stop")])).decode(),)
        body, cuts = reframed(parts, chooser) if chooser else (b"".join(parts), ())
        return Recording(
            body=body,
            cuts=cuts,
            request=request | self.request,
            regenerations=answers,
            connection_lost=self.connection_lost,
        )
