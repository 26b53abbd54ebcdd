"""Joins the fragments of native tool calls, however a server numbers them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from streamkit.digits import dump_exact
from streamkit.errors import malformed
from streamkit.events import ToolCall, ToolCallDelta, new_call_id
from streamkit.jsontext import Json, as_dict, as_str, dump, merge, rejoin
from streamkit.limits import Limits, exceeded
from streamkit.request import Tools

_KNOWN_FIELDS = frozenset({"index", "id", "type", "function", "custom"})
_KNOWN_IN_FUNCTION = frozenset({"name", "arguments", "input"})
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|\{|\}\s*+', re.DOTALL)
_PLACEHOLDER_IDS = ("null", "None")


@dataclass(slots=True)
class _Draft:
    id: str
    stand_in_id: str = field(default_factory=new_call_id)
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    size: int = 0
    name_resent_at: set[int] = field(default_factory=set)
    extra: Json = field(default_factory=dict)


class CallJoiner:
    """The calls of one choice."""

    def __init__(self, choice: int, tools: Tools, limits: Limits) -> None:
        self._choice, self._tools, self._limits = choice, tools, limits
        self._drafts: list[_Draft] = []
        self._by_index: dict[int, _Draft] = {}
        self._by_id: dict[str, _Draft] = {}
        self._size = 0
        self._extended: _Draft | None = None

    def extender(self) -> Callable[[str], ToolCallDelta] | None:
        """If the last fragment was only more arguments: what takes another like it, given its arguments."""
        return partial(self._extend, self._extended) if self._extended else None

    def add(self, fragment: Json, *, whole: bool = False) -> ToolCallDelta:
        if len(fragment) == 2 and not whole and (preview := self._add_arguments(fragment)):
            return preview
        self._extended = None
        body = as_dict(fragment.get("function") or fragment.get("custom"))
        name, text = as_str(body.get("name")), body.get("arguments", body.get("input"))
        if not isinstance(text, str):
            text = "" if text is None else dump_exact(text)
        sent_id = fragment.get("id")
        call_id = "" if sent_id is None or sent_id in _PLACEHOLDER_IDS else str(sent_id)
        index = index if isinstance(index := fragment.get("index"), int) else None

        draft = None if whole else self._continued(index, call_id, name, text)
        if draft is None:
            draft = self._open(call_id)
        if index is not None:
            self._by_index[index] = draft
        draft.id = draft.id or call_id
        if name == draft.name:
            draft.name_resent_at.update([draft.size] if name else ())
        else:
            draft.name += name
        if "custom" in fragment and not fragment.get("function"):
            draft.extra["type"] = "custom"
        extra = {k: v for k, v in fragment.items() if k not in _KNOWN_FIELDS and v is not None}
        if inner := {k: v for k, v in body.items() if k not in _KNOWN_IN_FUNCTION and v is not None}:
            extra["function"] = inner
        if extra:
            merge(draft.extra, extra)
            self._size += len(dump(extra))
        self._size += len(name)
        return self._extend(draft, text)

    def _add_arguments(self, fragment: Json) -> ToolCallDelta | None:
        """The hot path: a fragment that is only a known index and more arguments."""
        try:
            draft, text = self._by_index[fragment["index"]], fragment["function"]["arguments"]
        except (KeyError, TypeError):
            return None
        self._extended = draft
        return self._extend(draft, text) if type(text) is str and len(fragment["function"]) == 1 else None

    def _extend(self, draft: _Draft, text: str) -> ToolCallDelta:
        if text:
            draft.pieces.append(text)
            draft.size += len(text)
            self._size += len(text)
        if self._size > self._limits.held_size:
            raise exceeded(self._limits, "held_size")
        return ToolCallDelta(draft.id or draft.stand_in_id, draft.name, text, choice=self._choice)

    @property
    def has_calls(self) -> bool:
        return bool(self._drafts)

    def _continued(self, index: int | None, call_id: str, name: str, text: str) -> _Draft | None:
        """The call that a fragment goes on with, or None if it begins one."""
        if not self._drafts:
            return None
        last = self._drafts[-1]
        draft = self._by_id.get(call_id, last) if index is None else self._by_index.get(index)
        if draft is None:  # a new index, which some servers give to every fragment
            if call_id not in ("", last.id):
                return None
            if name:
                return last if call_id and name == last.name and _goes_on(last, text) else None
            return None if last.size and text.lstrip().startswith("{") else last
        if not (name and draft.name):
            return self._by_id.get(call_id, draft) if call_id != draft.id else draft
        has_new_id = bool(draft.id) and call_id not in ("", draft.id)
        if name == draft.name:
            return draft if not has_new_id or _goes_on(draft, text) else None
        is_whole = self._tools.resolve(draft.name) and not any(t.startswith(draft.name + name) for t in self._tools)
        return None if has_new_id or draft.size or is_whole else draft

    def _open(self, call_id: str) -> _Draft:
        if len(self._drafts) == self._limits.calls:
            raise exceeded(self._limits, "calls")
        self._drafts.append(draft := _Draft(call_id))
        if call_id:
            self._by_id[call_id] = draft
        return draft

    def calls(self) -> list[ToolCall]:
        calls = []
        for draft in self._drafts:
            raw, call_id = rejoin("".join(draft.pieces)), draft.id or draft.stand_in_id
            if draft.extra.get("type") == "custom":
                calls.append(ToolCall(draft.name, {"input": raw}, call_id, extra=draft.extra, choice=self._choice))
            elif draft.name or raw:
                first, *others = _separate(raw, draft.name_resent_at)
                calls.append(ToolCall.from_text(draft.name, first, id=call_id, extra=draft.extra, choice=self._choice))
                calls += (ToolCall.from_text(draft.name, other, choice=self._choice) for other in others)
        return calls


def _goes_on(draft: _Draft, text: str) -> bool:
    """Whether text that comes with the same name again can only be more of this call's arguments."""
    start = text.lstrip()
    return bool(start) and (not start.startswith(("{", '"{')) if draft.size else start != "{}")


def check_named(calls: list[ToolCall]) -> None:
    for call in calls:
        if not call.name:
            raise malformed("a tool call has no name", call.raw)


def _separate(raw: str, name_resent_at: set[int]) -> Iterator[str]:
    """Part calls that share an index and an id: a name that is sent again between two objects begins one."""
    start = depth = 0
    for token in _STRING_OR_BRACE.finditer(raw if name_resent_at else ""):
        depth += {"{": 1, "}": -1}.get(token[0][0], 0)
        end = token.end()
        if depth or token[0][0] != "}" or not raw.startswith("{", end):
            continue
        piece = raw[start:end]
        # `{}` first and the same text twice are faults within one call, which repair knows.
        is_one_call = piece.strip() == "{}" or (len(raw) - end == len(piece) and raw[end:] == piece)
        if not (is_one_call or name_resent_at.isdisjoint(range(token.start() + 1, end + 1))):
            yield piece
            start = end
    yield raw[start:]
