"""One logged output as a recording, whichever way its row holds it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from streamkit.jsontext import Json, as_dict, as_list, as_str, dump_bytes, load
from streamkit.request import text_of
from streamkit.wire.framing import DONE, framed
from streamkit.wire.recording import Recording

FIELDS = ("text", "output", "content", "completion")
"""Where an output is looked for. Without any of them, it is in `response`."""

_BESIDE_THE_TEXT = ("reasoning", "reasoning_content", "tool_calls")


class Sample(NamedTuple):
    """One output of a model."""

    source: str
    """Its file, and its line there."""
    recording: Recording
    model: str = ""
    knows_tools: bool = False
    """Whether its request says which tools there were, if any."""


class Unreadable(NamedTuple):
    """A file or a row that gives no output."""

    source: str
    cause: str

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}."


def field_name(heading: str) -> str:
    """Letter case and spaces do not matter."""
    return "_".join(heading.replace("-", " ").lower().split())


def of_text(source: str, text: str) -> Sample:
    """A raw output with nothing known about it."""
    return Sample(source, Recording(body=_as_stream({"content": text}, "stop")))


def of_chunks(source: str, chunks: list[Json]) -> Sample:
    """A stream that was logged chunk by chunk."""
    return Sample(
        source, Recording(body=b"".join(framed(dump_bytes(c)) for c in chunks)), as_str(chunks[0].get("model"))
    )


def of_row(source: str, written: object, field: str | None) -> list[Sample | Unreadable]:
    """A row of a log: an object of JSON, or a line of CSV by its headings. A `*` in `field` can give several."""
    if isinstance(written, str) and not field:
        return [of_text(source, written)]
    if not isinstance(written, dict):
        return [Unreadable(source, "it is no JSON object")]
    row = {field_name(key): value for key, value in written.items()}
    try:
        outputs = _named_in(row, field) if field else [(written if "choices" in row else _output_in(row), row)]
    except ValueError as fault:
        return [Unreadable(source, str(fault))]
    return [_of_output(source, output, beside) for output, beside in outputs]


def _of_output(source: str, output: Any, row: Json) -> Sample | Unreadable:
    try:
        body, status, model = _response(output, row)
    except ValueError as fault:
        return Unreadable(source, str(fault))
    recording = Recording(body=body, status=status, request=_request_in(row, output))
    return Sample(source, recording, as_str(row.get("model")).strip() or model)


def holds_an_output(names: Iterable[str], field: str | None) -> bool:
    """Whether these could be a log's fields."""
    wanted = (field, field.partition(".")[0]) if field else (*FIELDS, "response", "choices")
    return not set(map(field_name, wanted)).isdisjoint(map(field_name, names))


def _named_in(row: Json, field: str) -> list[tuple[Any, Json]]:
    """Each output with the fields of the objects around it, since its finish reason may stand in any of them."""
    if (name := field_name(field)) in row:
        return [(row[name], row)]
    first, *keys = field.split(".")
    with suppress(LookupError):
        outputs = [(row[field_name(first)], row)]
        for key in keys:
            outputs = [inner for outer, beside in outputs for inner in _under(_parsed(outer), key, beside)]
        if outputs:
            return outputs
    raise ValueError(f"it has no field {field!r}, only {_listed(row)}")


def _under(value: Any, key: str, beside: Json) -> list[tuple[Any, Json]]:
    if key == "*":
        return [(inner, beside) for inner in as_list(value) or as_dict(value).values()]
    if isinstance(value, list) and key.isdecimal():
        return [(value[int(key)], beside)]
    return [(as_dict(value)[key], beside | {field_name(name): inner for name, inner in value.items()})]


def _output_in(row: Json) -> Any:
    names = [name for name in FIELDS if name in row] or [name for name in ("response",) if name in row]
    if not names:
        raise ValueError(f"it has none of the fields {_listed(FIELDS)}. Name one of {_listed(row)} with --field")
    filled = [name for name in names if row[name]] or names
    if any(row[name] != row[filled[0]] for name in filled):
        raise ValueError(f"any of {_listed(filled)} could be the output. Name it with --field")
    return row[filled[0]]


def _response(output: Any, row: Json) -> tuple[bytes, int, str]:
    """The body, its status and the model that it names."""
    status, finish = 200, as_str(row.get("finish_reason")).strip()
    if isinstance(output, str) and '"choices"' in output and _is_whole(whole := _parsed(output)):
        output = whole
    if isinstance(output, dict) and "body" in output:  # as the Batch API gives it
        output, status = output["body"], code if isinstance(code := output.get("status_code"), int) else 200
    match output:
        case {"choices": [{"text": str(text)} as choice]} if "message" not in choice:  # of /v1/completions
            body = _as_stream({"content": text}, as_str(choice.get("finish_reason")))
        case {"choices": _} | {"error": _}:
            body = dump_bytes(output)
        case {"content": _} | {"tool_calls": _}:
            body = _as_stream({key: output[key] for key in ("content", *_BESIDE_THE_TEXT) if key in output}, finish)
        case str() | None | [{"type": "text"}, *_]:
            beside = {
                key: _parsed(row[key]) if key == "tool_calls" else row[key] for key in _BESIDE_THE_TEXT if row.get(key)
            }
            body = _as_stream({"content": output, **beside}, finish)
        case _:
            raise ValueError("its output is neither text nor a chat completion. Give --field a path, as a.0.b or a.*.b")
    return body, status, as_str(as_dict(output).get("model"))


def _is_whole(value: object) -> bool:
    """A model may write JSON with `choices` too, as in a quiz."""
    return any("finish_reason" in as_dict(choice) for choice in as_list(as_dict(value).get("choices")))


def _as_stream(message: Json, finish: str) -> bytes:
    if calls := as_list(message.get("tool_calls")):
        message = message | {"tool_calls": [{"index": index, **as_dict(call)} for index, call in enumerate(calls)]}
    choices: list[Json] = [
        {"delta": message},
        {"delta": {}, "finish_reason": finish or ("tool_calls" if calls else "stop")},
    ]
    return b"".join(map(framed, [*(dump_bytes({"choices": [{"index": 0, **choice}]}) for choice in choices), DONE]))


def _request_in(row: Json, output: Any) -> Json | None:
    if (request := as_dict(_parsed(row.get("request")))).keys() & {"messages", "tools"}:
        return request
    request = {key: value for key in ("messages", "tools") if (value := as_list(_parsed(row.get(key))))}
    match request.get("messages"):
        case [*history, {"role": "assistant"} as last] if output in (last, text_of(last)):
            request["messages"] = history  # or the output would repeat itself
    return request or None


def _parsed(value: Any) -> Any:
    """A cell of CSV holds an object as JSON."""
    with suppress(ValueError, RecursionError):
        return load(value) if isinstance(value, str) else value
    return value


def _listed(names: Iterable[str]) -> str:
    return ", ".join(name[:40] for _, name in zip(range(20), names, strict=False)) or "nothing"
