"""A generated stream with the one outcome that it requires, and how it is put on the wire."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from streamkit.jsontext import Json
from streamkit.testing.fuzzing.chooser import Chooser
from streamkit.testing.fuzzing.truth import MeantCall
from streamkit.testing.replies import DONE, chunk, event
from streamkit.wire.recording import Recording

_WORDS = ("content", "reasoning", "reasoning_content")
_MOST_PIECES = 200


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


def _pieces(text: str, chooser: Chooser) -> Iterator[str]:
    longest, start = max(chooser.pick((len(text), 1, 4, 12, 12, 40, 40)), len(text) // _MOST_PIECES), 0
    while start < len(text):
        yield text[start : (start := start + longest - (chooser.below(longest) if 1 < longest < len(text) else 0))]


def cut_delta(delta: Json, chooser: Chooser) -> Iterator[Json]:
    """As a tokenizer might. A delta of any other shape is kept as it is."""
    match {key: value for key, value in delta.items() if value}:
        case {**fields} if len(fields) == 1 and (key := next(iter(fields))) in _WORDS and isinstance(fields[key], str):
            yield from ({key: piece} for piece in _pieces(fields[key], chooser))
        case {"tool_calls": [{"index": index, "function": {"arguments": str(text)} as function} as call], **rest} if (
            text and not rest
        ):
            first, *others = _pieces(text, chooser)
            yield {"tool_calls": [call | {"function": function | {"arguments": first}}]}
            yield from ({"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in others)
        case _:
            yield delta


def reframed(parts: list[bytes], chooser: Chooser) -> tuple[bytes, tuple[int, ...]]:
    """The body in one of the spellings that SSE allows, and the offsets at which reads end."""
    match chooser.below(8):
        case 5:
            parts = [part.replace(b"\n", chooser.pick((b"\r\n", b"\r"))) for part in parts]
        case 6:
            filler = chooser.pick((b": keep-alive\n\n", b"a line that is no field\n"))
            parts = [*parts[:1], *(piece for part in parts[1:] for piece in (filler, part))]
        case 7:
            parts = [b"\xef\xbb\xbf", *(part.replace(b"data: ", b"data:", 1) for part in parts)]
    body, offset = b"".join(parts), 0
    if chooser.below(4) == 3:
        return body, tuple(sorted(chooser.some(lambda: chooser.below(len(body) + 1), 12)))
    return body, tuple(offset := offset + len(part) for part in parts)
