"""The cursor that a dialect reads with."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.arguments.lenient import KeyTwice, Reader, put
from streamkit.arguments.schema import Schema
from streamkit.dialects.reasoning import CLOSERS, TURN_HEADERS
from streamkit.digits import dump_exact
from streamkit.events import ToolCall
from streamkit.jsontext import Json, dump, load_object
from streamkit.tool_names import NAME, NAMESPACES, Tools

MARKUP_WORDS = ("function", "tool", "invoke", "param", "arg_")
"""What the names of closing tags begin with when a model misremembers its own."""

Pairs = list[tuple[str, Any]]

_LONGEST_HEAD = 256
_EXTRA_CLOSERS = re.compile(r"[}\]]*")
_NAMED_CALL = re.compile(r"""name["']?\s*:\s*["']([^"'\n]+)""")
_LEFT_BEHIND = re.compile("|".join(map(re.escape, (*CLOSERS, *TURN_HEADERS))))


class Call(NamedTuple):
    """A call as the model wrote it. The scanner decides whether it counts."""

    name: str
    """The tool's, as it was written."""
    arguments: Json | str
    """The values, or JSON text. Text that is broken goes on to repair."""


class _LenientJson(dict[str, Any]):
    """Values that were read from faulty JSON. Their text still shows how each backslash was written."""

    def __init__(self, values: Json, text: str) -> None:
        super().__init__(values)
        self.text = text


def tool_call(name: str, arguments: Json | str, choice: int = 0) -> ToolCall:
    """The event for a `Call`'s arguments."""
    if isinstance(arguments, str):
        return ToolCall.from_text(name, arguments, choice=choice)
    if isinstance(arguments, _LenientJson):
        return ToolCall(name, dict(arguments), raw=arguments.text, choice=choice)
    return ToolCall(name, arguments, choice=choice)


def members_from(pairs: Pairs) -> Json:
    """The pairs as an object. A key that comes twice with different values raises `KeyTwice`."""
    members: Json = {}
    for key, value in pairs:
        put(members, key, value)
    return members


def arguments_from(pairs: Pairs) -> Json | str:
    """A call's arguments. A key with two different values stays twice, in JSON text, which repair then refuses."""
    try:
        return _keeping_digits(members_from(pairs))
    except KeyTwice:
        return "{" + ",".join(f"{dump(key)}:{dump_exact(value)}" for key, value in pairs) + "}"


def _keeping_digits(arguments: Json) -> Json | str:
    """The arguments themselves, or their text if a float cannot hold the digits of one of their numbers."""
    text = dump_exact(arguments)
    return arguments if text == dump(arguments) else text


@dataclass(eq=False, repr=False)
class Markup(Cursor):
    """The text after a marker."""

    text: str
    position: int
    ended: bool
    max_depth: int
    tools: Tools
    marker: str
    """The marker that was found."""
    markers: tuple[str, ...]
    closers: tuple[str, ...]
    marked: bool
    """Whether markup has shown that this is meant as a call."""
    cut: bool = False
    named: str | None = None
    opened: bool = False
    """Whether the arguments, or JSON around them, have begun."""
    closed_by_end: bool = False
    """Whether only the end of the text closed the arguments."""
    parts: list[str] = field(default_factory=list)
    """Each call without its wrapper, where that is not simply the text from the name on."""
    reach: int = 0
    """How far the text was read before a move back."""

    def rewind(self, position: int) -> None:
        """Move back, and remember how far the text was read."""
        self.reach = max(self.reach, self.position)
        self.position = position

    def name(self) -> str:
        """Read a tool's name, with any namespace."""
        self.skip_space()
        name = self.word()
        if not name:
            raise self.mismatch()
        self.named = name
        return name

    def word(self) -> str:
        """Take what could be a name, which may be nothing."""
        return self.accept_odd_name() + self.run(NAME)

    def accept_odd_name(self) -> str:
        """Take a declared name that holds a space or a mark. Only its declaration shows where such a name ends."""
        if not self.tools.odd_names:
            return ""
        return self.accept(*self.tools.odd_names, tight=True)

    def declared_name(self) -> str:
        """Read a declared tool's name, in any case, with no more around it than a well-known namespace."""
        start = self.position
        self.accept(*NAMESPACES, tight=True)
        longest = max(map(len, self.tools))
        ahead = self.text[self.position : self.position + longest + 1].lower()
        length = 0
        for tool in map(str.lower, self.tools):
            if not self.ended and tool.startswith(ahead):
                raise NotYet
            if ahead.startswith(tool):
                length = max(length, len(tool))
        if not length:
            self.position = start
            raise NotMine
        self.named = self.text[self.position : self.position + length]
        self.position += length
        return self.named

    @property
    def schema(self) -> Schema:
        """The schema of the tool that was named last."""
        name = self.tools.resolve(self.named or "")
        return Schema(self.tools[name] if name else None)

    def json(self) -> Json | str:
        """Read a JSON object, leniently."""
        if not self.peek("{"):
            raise self.mismatch()
        self.skip_space()
        self.opened = True
        start, reader = self.position, Reader(self)
        try:
            value = reader.value()
            end = self.position
            if not self._closes_quotation(start):
                self._check_object_ended()
        except (NotYet, NotMine) as fault:
            return self.broken(start, reader.last_string, fault)
        return self.as_written(value, start, end)

    def _closes_quotation(self, start: int) -> bool:
        """Whether a quotation mark comes next that answers one straight before the marker."""
        opened_at = self.text.rfind(self.marker, max(start - _LONGEST_HEAD, 0), start)
        is_quoted = self.marked and opened_at > 0 and self.text[opened_at - 1] == '"'
        return is_quoted and bool(self.peek('"', tight=True))

    def _check_object_ended(self) -> None:
        """A quote inside a value can end an object early, as in `"print("}")"`. What follows gives that away."""
        self.run(_EXTRA_CLOSERS)
        if self.peek('"', "'", ")", "{", ', "', ',"', tight=True):
            raise NotMine

    def as_written(self, value: Json, start: int, end: int) -> Json | str:
        """The arguments that were read between two positions. Valid JSON keeps its bytes."""
        written = self.text[start:end]
        if load_object(written) is not None:
            return written
        exact = _keeping_digits(value)
        if isinstance(exact, dict):
            return _LenientJson(value, written)
        # A call has room for one text. If its escapes matter as well as its digits, repair will read both from this.
        return written if "\\" in written else exact

    def accept_stray_closer(self) -> bool:
        """Move past a closing tag that is misspelt, or that the end of the text cut in half."""
        start = self.position
        if self.accept("</"):
            is_misspelt = self.run(NAME).startswith(MARKUP_WORDS) and self.accept(">", tight=True)
            if is_misspelt or self.at_end():
                return True
        self.position = start
        return False

    def broken(self, start: int, doubt: int, fault: Exception) -> str:
        """Take arguments that cannot be read, from `start` to the first markup after the place of `doubt`."""
        may_go_on = self.cut or not self.ended
        ran_out = isinstance(fault, NotYet)
        if not self.marked or (ran_out and may_go_on):
            raise type(fault)(*fault.args)  # `fault` itself would hold this frame in a cycle, and with it the request.
        end = self._next_markup(doubt)
        if end is None and may_go_on:
            raise NotYet
        if ran_out:
            self.position = len(self.text)
        self.rewind(len(self.text) if end is None else end)
        self.closed_by_end = end is None
        raw = self.text[start : self.position]
        if token := _LEFT_BEHIND.search(raw):  # The model gave the call up, and went on.
            self.rewind(start + token.start())
            raise NotMine
        if any(self.tools.resolve(name) for name in _NAMED_CALL.findall(raw)):
            raise NotMine  # It ran into another call, which mending this one would lose.
        return raw

    def _next_markup(self, position: int) -> int | None:
        """Where the next of this dialect's markers and closers begins."""
        pattern = "|".join(map(re.escape, (*self.closers, *self.markers))) or r"\Z"
        found = re.compile(pattern).search(self.text, position)
        return found.start() if found else None
