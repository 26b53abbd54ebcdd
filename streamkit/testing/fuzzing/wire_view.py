"""All that a chat client can read from a response, whatever its cuts. It shares no code with streamkit's reader."""

from streamkit.jsontext import Json, as_dict, as_list, load_object


def payloads_of(body: bytes) -> list[Json]:
    lines = (line.removeprefix(b"\xef\xbb\xbf").removeprefix(b"data:") for line in body.splitlines())
    return [payload for line in lines if (payload := load_object(line.decode(errors="replace").strip()))]


def wire_view(body: bytes) -> Json:
    """Calls have their ids and their arguments as spelt, and `token ids` shows whether any has come unasked."""
    payloads = payloads_of(body)
    choices = [choice for payload in payloads for choice in as_list(payload.get("choices"))]
    deltas = [as_dict(choice.get("delta")) for choice in choices]
    calls: dict[int, list[str]] = {}
    for fragment in (fragment for delta in deltas for fragment in as_list(delta.get("tool_calls"))):
        function = fragment["function"]
        pieces = fragment.get("id"), function.get("name"), function.get("arguments")
        so_far = calls.get(fragment["index"], ["", "", ""])
        calls[fragment["index"]] = [old + (new or "") for old, new in zip(so_far, pieces, strict=True)]
    return {
        "text": "".join(delta.get("content") or "" for delta in deltas),
        "reasoning": "".join(delta.get("reasoning") or "" for delta in deltas),
        "calls": list(calls.values()),
        "finish reasons": [choice["finish_reason"] for choice in choices if choice.get("finish_reason")],
        "usage": [payload["usage"] for payload in payloads if payload.get("usage")],
        "response ids": {payload.get("id") for payload in payloads},
        "token ids": any(part.get("token_ids") or part.get("prompt_token_ids") for part in (*payloads, *choices)),
    }
