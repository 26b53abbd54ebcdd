"""One logged output as a recording, whichever way its row holds it."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from streamkit.jsontext import Json, as_dict, as_list, as_str, dump, dump_bytes
from streamkit.request import text_of
from streamkit.wire.framing import DONE, framed
from streamkit.wire.recording import Recording

FIELDS = ("text", "output", "content", "completion")
"""Where an output is looked for. Without any of them, it is in `response`."""

_BESIDE_THE_TEXT = ("reasoning", "reasoning_content", "tool_calls")
_ARGUMENTS = ("args", "arguments", "parameters", "input")

ROW_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
"""Python writes a data frame's missing values as NaN."""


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


Entries = Iterator[Sample | Unreadable]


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
    """A row of a log: an object of JSON, or a line of CSV by its headings. It can hold several outputs."""
    if isinstance(written, str) and not field:
        return [of_text(source, written)]
    if not isinstance(written, dict):
        return [Unreadable(source, "it is no JSON object")]
    row = {field_name(key): value for key, value in written.items()}
    try:
        outputs = _outputs_in(row, written, field)
    except ValueError as fault:
        return [Unreadable(source, str(fault))]
    return [entry for output, beside in outputs for entry in _of_output(source, output, beside)]


def _of_output(source: str, output: Any, row: Json) -> list[Sample | Unreadable]:
    try:
        bodies, status, model = _responses(output, row)
    except ValueError as fault:
        return [Unreadable(source, str(fault))]
    request, model = _request_in(row, output), as_str(row.get("model")).strip() or model
    return [Sample(source, Recording(body=body, status=status, request=request), model) for body in bodies]


def holds_an_output(names: Iterable[str], field: str | None) -> bool:
    """Whether these could be a log's fields."""
    wanted = (field, field.partition(".")[0]) if field else (*FIELDS, "response", "choices")
    return not set(map(field_name, wanted)).isdisjoint(map(field_name, names))


def _outputs_in(row: Json, written: Json, field: str | None) -> list[tuple[Any, Json]]:
    if row.get("error") and not holds_an_output(filter(row.get, row), field):
        return [(None, row)]
    if field:
        return _named_in(row, field)
    is_response = _is_whole(row) or (_has_choices(row) and not holds_an_output(row.keys() - {"choices"}, None))
    return [(written if is_response else _output_in(row), row)]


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
    if isinstance(value, list) and re.fullmatch(r"-?\d+", key):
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


def _responses(output: Any, row: Json) -> tuple[list[bytes], int, str]:
    """The bodies, their status and the model that they name."""
    if isinstance(output, str) and '"choices"' in output and _is_whole(whole := _parsed(output)):
        output = whole
    status = 200
    if isinstance(output, dict) and "body" in output:  # as the Batch API gives it
        output, status = output["body"], code if isinstance(code := output.get("status_code"), int) else 200
    choices = list(map(as_dict, as_list(as_dict(output).get("choices"))))
    if choices and all(isinstance(choice.get("text"), str) and "message" not in choice for choice in choices):
        # Of /v1/completions.
        bodies = [_as_stream({"content": choice["text"]}, as_str(choice.get("finish_reason"))) for choice in choices]
    else:
        bodies = [_body(output, row)]
    return bodies, status, as_str(as_dict(output).get("model"))


def _body(output: Any, row: Json) -> bytes:
    finish = as_str(row.get("finish_reason")).strip()
    match output:
        case dict() if _has_choices(output) or output.get("error"):
            return dump_bytes(output)
        case "" | None if row.get("error") and not row.get("tool_calls"):
            return dump_bytes({"error": row["error"]})
        case {"content": _} | {"tool_calls": _}:
            return _as_stream({key: output[key] for key in ("content", *_BESIDE_THE_TEXT) if key in output}, finish)
        case str() | None | [{"type": "text"}, *_]:
            beside = {
                key: _parsed(row[key]) if key == "tool_calls" else row[key] for key in _BESIDE_THE_TEXT if row.get(key)
            }
            return _as_stream({"content": output, **beside}, finish)
    raise ValueError("its output is neither text nor a chat completion. Give --field a path, as a.0.b or a.*.b")


def _has_choices(value: Json) -> bool:
    """A quiz has `choices` too."""
    return "choices" in value and all(isinstance(choice, dict) for choice in as_list(value["choices"]))


def _is_whole(value: object) -> bool:
    """Whether its `choices` can only be a server's."""
    choices = map(as_dict, as_list(as_dict(value).get("choices")))
    return any("finish_reason" in choice or isinstance(choice.get("message"), dict) for choice in choices)


def _as_stream(message: Json, finish: str) -> bytes:
    if calls := as_list(message.get("tool_calls")):
        message = message | {"tool_calls": [{"index": index, **_call(call)} for index, call in enumerate(calls)]}
    choices: list[Json] = [
        {"delta": message},
        {"delta": {}, "finish_reason": finish or ("tool_calls" if calls else "stop")},
    ]
    return b"".join(map(framed, [*(dump_bytes({"choices": [{"index": 0, **choice}]}) for choice in choices), DONE]))


def _call(logged: object) -> Json:
    """LangChain and others log a call's name and arguments with no `function` around them."""
    if "function" in (call := as_dict(logged)):
        return call
    if "name" not in call or not (keys := [key for key in _ARGUMENTS if key in call]):
        raise ValueError("one of its tool_calls has neither a `function` nor a `name` with `args`")
    function = {"name": call["name"], "arguments": as_str(call[keys[0]]) or dump(call[keys[0]] or {})}
    return {"id": call.get("id"), "type": "function", "function": function}


def _request_in(row: Json, output: Any) -> Json | None:
    """The row's own `messages` and `tools` make up for what its `request` lacks."""
    beside = {key: value for key in ("messages", "tools") if (value := as_list(_parsed(row.get(key))))}
    match beside.get("messages"):
        case [*history, {"role": "assistant"} as last] if (output or "") in (last, text_of(last)):
            beside["messages"] = history  # or the output would repeat itself
    if (request := as_dict(_parsed(row.get("request")))).keys() & {"messages", "tools"}:
        return request | {key: value for key, value in beside.items() if not request.get(key)}
    return beside or None


def _parsed(value: Any) -> Any:
    """A cell of CSV holds an object as JSON."""
    with suppress(ValueError, RecursionError):
        return ROW_DECODER.decode(value) if isinstance(value, str) else value
    return value


def _listed(names: Iterable[str]) -> str:
    return ", ".join(name[:40] for _, name in zip(range(20), names, strict=False)) or "nothing"
