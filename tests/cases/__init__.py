"""Loads the cases, plays their upstreams, and judges what a strict client then sees."""

import json
import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from streamkit.jsontext import canonical
from streamkit.testing import Reply, ScriptedServer
from streamkit.wire.chat.plain import PlainChoice, read_plainly
from streamkit.wire.recording import Recording
from tests.support import TOOLS, sse

FOLDER = Path(__file__).parent
CUTS = ("given", "characters", "bytes")
LEFT_ALONE = {"shown_call", "quoted_call", "undeclared_text_call", "unreadable_text_call", "reasoning_closer"}
LEFT_ALONE |= {"control_character", "unasked_call", "unknown_markup"}


@dataclass
class Case:
    id: str
    kind: str
    request: dict
    upstream: dict
    expect: dict

    def parts(self, cut="given"):
        upstream = self.upstream
        if "body" in upstream:
            parts = [upstream["body"].encode()]
        else:
            deltas = [piece for delta in upstream.get("deltas", []) for piece in _recut(delta, cut)]
            parts = sse(*deltas, finish=None if "tail" in upstream else upstream.get("finish_reason") or "null")
            parts += [upstream["tail"].encode()] if "tail" in upstream else []
        return list(_shredded(b"".join(parts), random.Random(self.id))) if cut == "bytes" else parts

    def server(self, cut="given"):
        headers = [("content-type", self.upstream.get("content_type", "text/event-stream"))]
        first = Reply(body=self.parts(cut), status=self.upstream.get("status", 200), headers=headers)
        return ScriptedServer(first, self._second_try())

    def _second_try(self):
        """The step's calls again, with `regenerated` as the arguments of the last."""
        if "regenerated" not in self.upstream or self.expect.get("error", "invalid_arguments") != "invalid_arguments":
            return Reply(status=500)
        sent = read_plainly(Recording(body=b"".join(self.parts()))).choices[0].calls.values()
        *sound, broken = [call["name"] for call in self.expect.get("calls", [])] or [call.name for call in sent]
        calls = [(call["name"], call["arguments"]) for call in self.expect.get("calls", [])[: len(sound)]]
        return Reply(calls=[*calls, (broken, self.upstream["regenerated"])])

    @property
    def sent_text(self):
        contents = (delta.get("content") for delta in self.upstream.get("deltas", []))
        return "".join(content for content in contents if isinstance(content, str))

    @cached_property
    def sent_reasoning(self):
        sent = read_plainly(Recording(body=b"".join(self.parts())))
        return sent.choices.get(0, PlainChoice()).reasoning

    @property
    def _text_changes(self):
        return "error" not in self.expect and self.sent_text.split() not in ([], self.expect.get("text", "").split())

    def check_notices(self, kinds):
        """A changed text has a notice, and a healthy stream has none that says it was changed."""
        assert set(self.expect.get("notices", ())) <= set(kinds)
        if self.kind == "healthy":
            assert set(kinds) <= LEFT_ALONE
        elif self.kind in ("text-call", "reasoning", "repeat") and self._text_changes:
            assert set(kinds) - LEFT_ALONE

    def check(self, body, *, keeps_whole_repeat=False):
        """`body` is an event stream, or one JSON document."""
        expect, seen = self.expect, read_plainly(Recording(body=body))
        choice = seen.choices.get(0, PlainChoice())
        assert (seen.error and _error_of(body)["type"]) == expect.get("error")
        assert expect.get("message", "") in (seen.error or "")
        text = expect.get("text", choice.text if seen.error else "")
        if keeps_whole_repeat and self.kind == "repeat" and not (text or expect.get("calls") or seen.error):
            text = self.sent_text
        assert choice.text == text if text == self.sent_text else choice.text.split() == text.split()
        assert choice.reasoning.split() == expect.get("reasoning", self.sent_reasoning).split()
        calls = [{"name": call.name, "arguments": json.loads(call.arguments)} for call in choice.calls.values()]
        assert canonical(calls) == canonical(expect.get("calls", []))
        assert choice.finish_reason == (
            None if seen.error else expect.get("finish_reason", choice.finish_reason or "?")
        )
        assert all(kept.encode() in body for kept in expect.get("keeps", []))


def _error_of(body):
    last = [line for line in body.split(b"\n") if b'{"error"' in line][-1]
    return json.loads(last.removeprefix(b"data: "))["error"]


def _recut(delta, cut):
    [(key, value), *others] = delta.items() or [(None, None)]
    is_words = not others and key in ("content", "reasoning", "reasoning_content") and isinstance(value, str)
    return [{key: character} for character in value] if cut == "characters" and is_words and value else [delta]


def _shredded(data, rng):
    start = 0
    while start < len(data):
        yield data[start : (start := start + rng.randint(1, 120))]


def _load(kind, fields):
    request = {"model": "some-model", "messages": [{"role": "user", "content": "Go."}]} | fields.get("request", {})
    upstream = fields["upstream"]
    if "recording" in upstream:
        recording = Recording.from_bytes((FOLDER / "recordings" / f"{upstream['recording']}.sse").read_bytes())
        request, upstream = recording.request, {"body": recording.body.decode(), "status": recording.status}
    if "tools" in request:
        request["tools"] = [TOOLS[tool] if isinstance(tool, str) else tool for tool in request["tools"]]
    return Case(fields["id"], kind, request | {"stream": True}, upstream, fields["expect"])


CASES = [
    _load(path.stem, json.loads(line))
    for path in sorted(FOLDER.glob("*.jsonl"))
    for line in path.read_bytes().splitlines()
]
