"""Scenarios from a user's own recording. Its result as it stands is the truth that they start from."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

from streamkit.drivers.replay import replay
from streamkit.errors import StreamError
from streamkit.jsontext import Json, as_dict, as_list
from streamkit.limits import Limits
from streamkit.pipeline import Pipeline
from streamkit.testing.fuzzing.chooser import Chooser
from streamkit.testing.fuzzing.cutting import cut_delta, reframed
from streamkit.testing.fuzzing.faults.failures import ERRORS
from streamkit.testing.fuzzing.scenario import Expected, Scenario, Script
from streamkit.testing.fuzzing.truth import MeantCall
from streamkit.testing.replies import event
from streamkit.wire.chat.plain import PlainChoice, read_plainly
from streamkit.wire.framing import Framer, framed
from streamkit.wire.recording import Recording

_ANY_OUTCOME = "errors"
"""The law of a mutation that has no one right outcome, but must not crash or depend on the cuts."""


class _Original:
    def __init__(self, recording: Recording, pipeline: Pipeline) -> None:
        self.recording, outcome = recording, replay(recording, pipeline)
        step, error = outcome.steps[0], outcome.error.kind if outcome.error else None
        calls = [MeantCall(call.name, call.arguments) for call in step.calls]
        self.result = Expected(text=step.text, reasoning=step.reasoning, calls=calls, error=error, untouched=True)
        self.chunks = [] if error or recording.connection_lost else _chunks(recording.body)
        reasons = (
            any(as_dict(choice).get("finish_reason") for choice in as_list(c.get("choices"))) for c in self.chunks
        )
        self.finish_at = next((place for place, has_reason in enumerate(reasons) if has_reason), 0)
        self.text = read_plainly(recording).choices.get(0, PlainChoice()).text

    def mutate(self, chooser: Chooser) -> Scenario:
        return self._of_the_text(chooser) if self.text.strip() and chooser.flip() else self._of_the_body(chooser)

    def _of_the_text(self, chooser: Chooser) -> Scenario:
        """These reach a user's own dialect."""
        text, request, finish = self.text, self.recording.request or {}, "stop"
        place, expected = chooser.below(len(text)), Expected(text=None, reasoning=None, may_fail=True)
        match chooser.below(5):
            case 0:
                fault, law, text, finish = "text cut by the limit", "invention", text[: place + 1], "length"
            case 1:
                fence = "`" * max(3, text.count("`") + 1)
                fault, law, text = "text quoted in code", "quoting", f"It reads:\n{fence}\n{text}\n{fence}\nNo more."
            case 2:
                fault, law = "text quoted from a page", "quoting"
                request = request | {"messages": [{"role": "user", "content": f"The page says: {text}"}]}
            case 3:
                fault, law, text = "text that stops early", _ANY_OUTCOME, text[: place + 1]
            case _:
                slip = chooser.pick(("", '"', "\n", " ", "{", "}", "<", "\\", text[place : place + 12] * 2))
                fault, law, text = "a slip in the text", _ANY_OUTCOME, text[:place] + slip + text[place + 1 :]
        script = Script(deltas=[{"content": text}], finish=finish, expected=expected)
        cut, uncut = script.record(request, chooser), script.record(request, None)
        return Scenario(
            fault=fault,
            law=law,
            is_generated=False,
            recording=cut,
            uncut=uncut,
            expected=None if law == _ANY_OUTCOME else expected,
        )

    def _of_the_body(self, chooser: Chooser) -> Scenario:
        body, parts = self.recording.body, [*map(event, self.chunks), framed(b"[DONE]")]
        begun = parts[: chooser.below(self.finish_at + 1)]
        match chooser.below(6 if self.finish_at else 2):
            case 0:
                cuts = tuple(sorted(chooser.some(lambda: chooser.below(len(body) + 1), 40)))
                return self._scenario("cut elsewhere", "cuts", self.result, body, cuts)
            case 1:
                place = chooser.below(len(body) + 1)
                garbled = body[:place] + chooser.pick((b"", b'"', b"\n", b"\xff", b"{", b"\\")) + body[place + 1 :]
                return self._scenario("a garbled byte", "errors", None, garbled, (place,))
            case 2:
                parts[:-1] = (event(piece) for chunk in self.chunks for piece in _recut(chunk, chooser))
                return self._scenario("other deltas and framing", "cuts", self.result, *reframed(parts, chooser))
            case 3:
                return self._scenario(
                    "body that breaks off", "errors", _failed("incomplete"), *reframed(begun, chooser)
                )
            case 4:
                failing = reframed([*begun, chooser.pick(ERRORS)], chooser)
                return self._scenario("error inside a 200", "errors", _failed("upstream"), *failing)
        aborted = self.chunks[self.finish_at] | {"choices": [{"index": 0, "delta": {}, "finish_reason": "abort"}]}
        failing = reframed([*begun, event(aborted), parts[-1]], chooser)
        return self._scenario("failing finish reason", "errors", _failed("upstream"), *failing)

    def _scenario(
        self, fault: str, law: str, expected: Expected | None, body: bytes, cuts: tuple[int, ...]
    ) -> Scenario:
        uncut = msgspec.structs.replace(self.recording, body=body, cuts=())
        recording = msgspec.structs.replace(uncut, cuts=cuts)
        return Scenario(fault=fault, law=law, is_generated=False, recording=recording, uncut=uncut, expected=expected)


def mutations(recordings: Sequence[Recording], pipeline: Pipeline) -> Callable[[Chooser], Scenario]:
    """Draws a recording, and a way to damage it. Its raw tokens would fit no damaged text, and are left out."""
    originals = [_Original(msgspec.structs.replace(recording, raw_texts=()), pipeline) for recording in recordings]
    return lambda chooser: chooser.pick(originals).mutate(chooser)


def _failed(kind: str) -> Expected:
    return Expected(text=None, reasoning=None, error=kind)


def _chunks(body: bytes) -> list[Json]:
    """Empty unless the body is plain chunks."""
    framer = Framer(Limits())
    with suppress(StreamError, ValueError):
        chunks = [json.loads(payload) for payload in (*framer.feed(body), *framer.end()) if payload != b"[DONE]"]
        return chunks if all(isinstance(chunk, dict) for chunk in chunks) else []
    return []


def _recut(chunk: Json, chooser: Chooser) -> list[Json]:
    match chunk:
        case {"choices": [{"delta": dict(delta)} as choice]} if (
            not choice.get("finish_reason") and "tool_calls" not in delta
        ):
            return [chunk | {"choices": [choice | {"delta": piece}]} for piece in cut_delta(delta, chooser)]
    return [chunk]
