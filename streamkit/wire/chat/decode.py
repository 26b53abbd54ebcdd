"""Chunks to events."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Literal

import msgspec
from msgspec import Struct

from streamkit.digits import SpeltNumber
from streamkit.errors import Failure, StreamError, incomplete, malformed
from streamkit.events import Event, Extra, Finish, Reasoning, Text, ToolCallDelta, Usage
from streamkit.jsontext import Json, as_dict, as_list, as_str, ends_in_half, rejoin
from streamkit.limits import Limits, exceeded
from streamkit.request import Request
from streamkit.wire.chat.envelope import HEAD_FIELDS, Envelope
from streamkit.wire.chat.fragments import CallJoiner, check_named
from streamkit.wire.chat.template import Gap
from streamkit.wire.failures import reported, upstream_error
from streamkit.wire.framing import DONE, ErrorPayload, UnendedPayload

_MOST_CHOICES = 1024
_REASONING_FIELDS = ("reasoning", "reasoning_content")
_CHUNK_FIELDS = frozenset({*HEAD_FIELDS, "choices", "usage", "obfuscation", "error"})
_CHOICE_FIELDS = frozenset({"index", "delta", "message", "finish_reason", "error"})
_DELTA_FIELDS = frozenset({"role", "content", "tool_calls", *_REASONING_FIELDS})
_PART_FIELDS = frozenset({"type", "text", "thinking", "closed"})
_TOKEN_FIELDS = ("logprobs", "token_ids")
_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
_PINGS = ("ping", "keepalive", "keep-alive", "heartbeat")
_LLAMA_CPP_BUILD = re.compile(r"b\d+-[0-9a-f]+")
_SPACE = re.compile(r"\s*")
# Python servers write -Infinity in logprobs, so this reader is the lax one.
_load_from = json.JSONDecoder().raw_decode
# Some servers send arguments as an object. Only then do the digits of a chunk's numbers matter.
_ARGUMENTS_AS_OBJECT = re.compile(r'"arguments"\s*:\s*\{')
_load_exactly_from = json.JSONDecoder(parse_float=SpeltNumber).raw_decode


# The shape of an ordinary chunk in mid-stream. Anything more, or a value where None stands here,
# fails to decode and takes the general path.
class _PlainDelta(Struct, forbid_unknown_fields=True, gc=False):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[Json] | None = None
    role: str | None = None
    refusal: None = None
    function_call: None = None


class _PlainChoice(Struct, forbid_unknown_fields=True, gc=False):
    index: int
    delta: _PlainDelta
    logprobs: None = None
    finish_reason: None = None
    token_ids: list[int] | None = None
    stop_reason: None = None
    matched_stop: None = None
    native_finish_reason: None = None


class _PlainChunk(Struct, forbid_unknown_fields=True, gc=False):
    id: msgspec.Raw
    object: Literal["chat.completion.chunk"]
    created: msgspec.Raw
    model: msgspec.Raw
    choices: tuple[_PlainChoice]
    usage: None = None
    kv_transfer_params: None = None
    system_fingerprint: str | None = None
    service_tier: str | None = None
    obfuscation: str | None = None


_decode_plain = msgspec.json.Decoder(_PlainChunk, float_hook=SpeltNumber).decode


def _others(fields: Json, known: frozenset[str]) -> Json:
    return {key: value for key, value in fields.items() if key not in known and value not in (None, "", [], {})}


def _software_of(chunk: Json, choices: list[object]) -> str:
    fingerprint = as_str(chunk.get("system_fingerprint"))
    if "prompt_token_ids" in chunk or fingerprint.startswith("vllm-"):
        return "vllm"
    if _LLAMA_CPP_BUILD.fullmatch(fingerprint):
        return "llamacpp"
    return "sglang" if choices and "matched_stop" in as_dict(choices[0]) else ""


def chunks_in(document: object) -> list[object]:
    """People also save a stream as one array of its chunks."""
    items = as_list(document)
    return items if items and "choices" in as_dict(items[0]) else [document]


class Decoder:
    """Text leaves as it comes. Calls, usage and finish reasons wait for `ending`, as more may follow them."""

    def __init__(self, request: Request, limits: Limits, envelope: Envelope) -> None:
        self.envelope = envelope
        self.done = False
        self.pings = 0
        self.verbatim = False
        """Whether the last payload is a strict chunk that its events describe in full."""
        self._request, self._limits = request, limits
        self._one_choice = request.has_one_choice
        self._calls: dict[int, CallJoiner] = {}
        self._reasons: dict[int, str] = {}
        self._streamed: set[int] = set()
        envelope.finish_fields.clear()
        self._usage: Json = {}
        self._halves: dict[tuple[type[Text | Reasoning], int], str] = {}
        self.error: StreamError | None = None
        self.has_reported_error = False
        """Whether `error` is one that the server has sent, and not one that was found in what it sent."""

    def decode(self, payload: bytes) -> list[Event]:
        events = self.decode_plain(payload) if type(payload) is bytes and 10 not in payload else None
        return self._decode_any(payload) if events is None else events

    def decode_plain(self, payload: bytes) -> list[Event] | None:
        """The events of an ordinary chunk in mid-stream. None for any other, which is then left unread."""
        try:
            choice = _decode_plain(payload).choices[0]
        except (ValueError, RecursionError):
            return None
        if choice.index not in self._streamed or self._halves:
            return None
        events = self._plain_events(choice.delta, choice.index)
        if choice.token_ids and events is not None:
            events.append(Extra(choice_fields={"token_ids": choice.token_ids}, choice=choice.index))
        return events

    def _plain_events(self, delta: _PlainDelta, index: int) -> list[Event] | None:
        self.verbatim = True
        reasoning, fragments = delta.reasoning or delta.reasoning_content, delta.tool_calls
        if delta.content:
            return None if reasoning or fragments else [Text(delta.content, choice=index)]
        if reasoning:
            return [Reasoning(reasoning, choice=index)] if self.envelope.reasoning_fields and not fragments else None
        if not fragments:
            return []
        self.verbatim = False
        return [self._calls[index].add(fragments[0])] if len(fragments) == 1 else None

    def gap_for(self, event: Event) -> Gap | None:
        """Where the next chunk may differ from the plain one that has just given `event`."""
        if isinstance(event, ToolCallDelta):
            extend = self._calls[event.choice].extender()
            return extend and Gap("arguments", event.arguments, extend, can_leave=False)
        if not isinstance(event, (Text, Reasoning)):
            return None
        field, *mirrors = ("content",) if isinstance(event, Text) else self.envelope.reasoning_fields
        kind = partial(type(event), choice=event.choice) if event.choice else type(event)
        return None if mirrors else Gap(field, event.text, kind, can_leave=True)

    @property
    def has_calls(self) -> bool:
        return any(joiner.has_calls for joiner in self._calls.values())

    def failure(self, error: StreamError | None) -> StreamError | None:
        """Why the response is not whole, now that it has ended. `error` is what ended its reading, if anything did."""
        all_have_finished = self._calls and self._reasons.keys() == self._calls.keys()
        if error or self.error or self.done or all_have_finished:
            return error or self.error
        return incomplete("The response ended with neither a finish reason nor [DONE].")

    @property
    def has_finish_reason(self) -> bool:
        return bool(self._reasons)

    def ending(self, error: StreamError | None = None) -> dict[int, list[Event]]:
        """Each choice's last events: its calls, then `Finish` or `Failure`."""
        error = self.failure(error)
        endings: dict[int, list[Event]] = {index: [] for index in sorted(self._calls) or [0]}
        for (kind, index), half in self._halves.items():
            endings[index].append(kind(rejoin(half), choice=index))
        for index, joiner in self._calls.items():
            endings[index] += (calls := joiner.calls())
            try:
                check_named(calls)
            except StreamError as nameless:
                error = error or nameless
        counts = [count if isinstance(count := self._usage.get(key), int) else 0 for key in _COUNTS]
        if self._usage:
            extra = {key: value for key, value in self._usage.items() if key not in _COUNTS}
            endings[first := min(endings)].append(Usage(counts[0], counts[1], counts[2], extra, choice=first))
        at_limit = 0 < (self._request.max_tokens or 0) <= counts[1]
        for index, events in endings.items():
            reason = self._reasons.get(index, "stop")
            # vLLM's and SGLang's names. A number there is an end token.
            beside = self.envelope.finish_fields.get(index, {})
            stop = as_str(beside.get("stop_reason") or beside.get("matched_stop"))
            events.append(Failure(error, choice=index) if error else Finish(reason, at_limit, stop, choice=index))
        return endings

    def _decode_any(self, payload: bytes) -> list[Event]:
        self.verbatim = type(payload) is bytes and b"\n" not in payload
        events: list[Event] = []
        try:
            if isinstance(payload, ErrorPayload):
                raise upstream_error(payload)
            for document in self._documents(payload):
                report = reported(document)
                self.has_reported_error = report is not None
                try:
                    events += self._read_chunk(document, payload, failed=report is not None)
                finally:
                    if report is not None:  # the server's own words beat any fault in their wrapping
                        raise upstream_error(payload, report)
        except RecursionError:
            self.error = exceeded(self._limits, "depth")
        except StreamError as error:
            self.error = error
        if self.error:
            self.done, self.verbatim = True, False
        return events

    def _documents(self, payload: bytes) -> Iterator[object]:
        try:
            text, position = payload.decode(), 0
            load_from = _load_exactly_from if _ARGUMENTS_AS_OBJECT.search(text) else _load_from
            while position < len(text):
                if text.startswith("[DONE]", position):
                    self.done, self.verbatim = True, False
                    return
                self.verbatim &= position == 0
                document, position = load_from(text, position)
                position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
                self.verbatim &= not isinstance(document, list)
                yield from chunks_in(document)
        except ValueError as fault:
            if not isinstance(payload, UnendedPayload):
                raise malformed("an event is not valid JSON", payload) from fault
            if not DONE.startswith(payload):
                cause = "The response ended in the middle of an event."
                raise incomplete(cause, payload.decode(errors="replace")) from fault

    def _read_chunk(self, chunk: object, payload: bytes, *, failed: bool) -> list[Event]:
        if not isinstance(chunk, dict) or not isinstance(choices := chunk.get("choices") or [], list):
            raise malformed("an event is not a chunk", payload)
        if "choices" not in chunk and not chunk.get("usage"):
            if not chunk or chunk.get("type") in _PINGS or "ping" in chunk:
                self.pings += 1
                self.verbatim = False
                return []
            if failed or not as_str(chunk.get("object")).startswith("chat.completion"):
                raise malformed("an event has no `choices`", payload)
        self.verbatim &= chunk.get("object") == "chat.completion.chunk" and chunk.get("choices") is not None
        head = self.envelope.head  # a second try's chunks keep the first one's id
        head |= {key: chunk[key] for key in HEAD_FIELDS if chunk.get(key) and not (key == "id" and key in head)}
        self.envelope.software = self.envelope.software or _software_of(chunk, choices)

        events = [event for choice in choices for event in self._read_choice(choice, payload)]
        others = _others(chunk, _CHUNK_FIELDS)
        finishes = any(choice.get("finish_reason") for choice in choices)
        if usage := as_dict(chunk.get("usage")):
            self._usage, self.envelope.usage_stands_alone = usage, not choices
            if choices and not finishes:  # a running total
                others["usage"] = usage
        if finishes or (usage and not choices):
            self.envelope.closing_fields |= others
            self.verbatim = False
        elif others:
            events.append(Extra(chunk_fields=others, choice=events[0].choice if events else 0))
        return events

    def _read_choice(self, choice: object, payload: bytes) -> Iterator[Event]:
        if not isinstance(choice, dict) or ("text" in choice and not choice.keys() & {"delta", "message"}):
            raise malformed("a choice has neither `delta` nor `message`", payload)
        index = 0 if self._one_choice else choice.get("index") or 0
        if type(index) is not int or not 0 <= index < _MOST_CHOICES:
            raise malformed(f"a choice's index is not a number below {_MOST_CHOICES}", payload)
        if index not in self._calls:
            self._calls[index] = CallJoiner(index, self._request.tools, self._limits)

        # After deltas, a `message` only says them again.
        whole = not choice.get("delta") and choice.get("message") is not None and index not in self._streamed
        delta = choice.get("message" if whole else "delta") or {}
        if not isinstance(delta, dict):
            raise malformed("a delta is not an object", payload)
        if not whole:
            self._streamed.add(index)
            self.envelope.streamed_choices.add(index)
        self.verbatim &= (
            choice.get("index") == index
            and isinstance(choice.get("delta"), dict)
            and "message" not in choice
            and choice.get("finish_reason") is None
        )
        yield from self._read_delta(delta, index, payload, whole=whole)

        others = _others(choice, _CHOICE_FIELDS)
        if (reason := choice.get("finish_reason")) not in (None, "", "null") or whole:
            reason = str(reason or "stop")
            # A plain ending does not take back an earlier `length` or `error`.
            if self._reasons.get(index) in (None, "stop", "tool_calls"):
                self._reasons[index] = reason
            beside = {key: value for key, value in others.items() if key not in _TOKEN_FIELDS}
            self.envelope.finish_fields.setdefault(index, {}).update(beside)
            others = {key: others[key] for key in _TOKEN_FIELDS if key in others}
        in_delta = _others(delta, _DELTA_FIELDS)
        if others or in_delta:
            yield Extra(in_delta, others, choice=index)

    def _read_delta(self, delta: Json, index: int, payload: bytes, *, whole: bool) -> Iterator[Event]:
        if fields := tuple(name for name in _REASONING_FIELDS if as_str(delta.get(name))):
            self.envelope.reasoning_fields = fields
            yield from self._words(Reasoning, delta[fields[0]], index)
        content, fragments = delta.get("content"), delta.get("tool_calls") or []
        if isinstance(content, list):
            self.verbatim = False
            for part in content:
                yield from self._read_part(part, index, mirrored=delta[fields[0]] if fields else "")
        elif isinstance(content, str):
            yield from self._words(Text, content, index)
        elif content is not None:
            raise malformed("`content` is neither text nor a list of parts", payload)
        if not (isinstance(fragments, list) and all(isinstance(item, dict) for item in fragments)):
            raise malformed("`tool_calls` is not a list of objects", payload)
        for fragment in fragments:
            self.verbatim = False
            yield self._calls[index].add(fragment, whole=whole)

    def _read_part(self, part: object, index: int, mirrored: str) -> Iterator[Event]:
        fields = {"type": "text", "text": part} if isinstance(part, str) else as_dict(part)
        unread: object = _others(fields, _PART_FIELDS)
        if fields.get("type") in ("thinking", "reasoning"):
            thought = fields.get("thinking") or fields.get("text")
            text = as_str(thought) or "".join(as_str(as_dict(piece).get("text")) for piece in as_list(thought))
            yield from self._words(Reasoning, "" if text == mirrored else text, index)
            name = "thinking_parts"
        elif isinstance(fields.get("text"), str):
            yield from self._words(Text, fields["text"], index)
            name = "content_parts"
        else:
            name, unread = "content_parts", part
        if unread:
            yield Extra({name: [unread]}, choice=index)

    def _words(self, kind: type[Text | Reasoning], sent: str, index: int) -> Iterator[Event]:
        text = self._halves.pop((kind, index), "") + sent
        if ends_in_half(text):
            text, self._halves[kind, index] = text[:-1], text[-1]
        text = rejoin(text)
        self.verbatim &= text == sent
        if text:
            yield kind(text, choice=index)
