"""The cursor that a dialect reads with."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.arguments.lenient import Reader, put
from streamkit.arguments.schema import Schema
from streamkit.dialects.reasoning import CLOSERS, TURN_HEADERS
from streamkit.jsontext import Json, dump, load_object
from streamkit.tool_names import NAMESPACES, Tools

MARKUP_WORDS = ("function", "tool", "invoke", "param", "arg_")
"""What the names of closing tags begin with when a model misremembers its own."""

NAME = re.compile(r"[\w.:-]*")
_LONGEST_HEAD = 256
_EXTRA_CLOSERS = re.compile(r"[}\]]*")
_NAMED_CALL = re.compile(r"""name["']?\s*:\s*["']([\w.:-]+)""")
_LEFT_BEHIND = re.compile("|".join(map(re.escape, (*CLOSERS, *TURN_HEADERS))))


class Call(NamedTuple):
    """A call as the model wrote it. The scanner decides whether it counts."""

    name: str
    """The tool's, as it was written."""
    arguments: Json | str
    """The values, or JSON text. Text that is broken goes on to repair."""


def arguments_from(pairs: list[tuple[str, Any]]) -> Json | str:
    """A key that comes twice with different values stays twice, in JSON text, which repair then refuses."""
    members: Json = {}
    try:
        for key, value in pairs:
            put(members, key, value)
    except NotMine:
        return "{" + ",".join(f"{dump(key)}:{dump(value)}" for key, value in pairs) + "}"
    return members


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
        self.reach, self.position = max(self.reach, self.position), position

    def name(self) -> str:
        """Read a tool's name, with any namespace."""
        self.skip_space()
        if not (name := self.run(NAME)):
            raise self.mismatch()
        self.named = name
        return name

    def json(self) -> Json | str:
        """Read a JSON object, leniently."""
        if not self.peek("{"):
            raise self.mismatch()
        self.skip_space()
        self.opened, start, reader = True, self.position, Reader(self)
        try:
            value = reader.value()
            end = self.position
            if not self._closes_quotation(start):
                self.check_object_ended()
        except (NotYet, NotMine) as fault:
            return self.broken(start, reader.last_string, fault)
        return self.as_written(value, start, end)

    def _closes_quotation(self, start: int) -> bool:
        """Whether a quotation mark comes next that answers one straight before the marker."""
        opened_at = self.text.rfind(self.marker, max(start - _LONGEST_HEAD, 0), start)
        return bool(self.marked and opened_at > 0 and self.text[opened_at - 1] == '"' and self.peek('"', tight=True))

    def declared_name(self) -> str:
        """Read a declared tool's name, with no more around it than a well-known namespace."""
        start = self.position
        self.accept(*NAMESPACES, tight=True)
        rest = self.text[self.position : self.position + max(map(len, self.tools)) + 1]
        lower_rest, lengths = rest.lower(), [0]
        for tool in map(str.lower, self.tools):
            if not self.ended and tool.startswith(lower_rest):
                raise NotYet
            lengths.append(len(tool) if lower_rest.startswith(tool) else 0)
        if not (length := max(lengths)):
            self.position = start
            raise NotMine
        self.position += length
        self.named = rest[:length]
        return self.named

    @property
    def schema(self) -> Schema:
        """That of the tool last named."""
        return Schema(self.tools.get(self.tools.resolve(self.named or "") or ""))

    def as_written(self, value: Json, start: int, end: int) -> Json | str:
        """Valid JSON keeps its bytes."""
        written = self.text[start:end]
        return value if load_object(written) is None else written

    def check_object_ended(self) -> None:
        """A quote inside a value can end an object early, as in `"print("}")"`. What follows gives that away."""
        self.run(_EXTRA_CLOSERS)
        if self.peek('"', "'", ")", "{", ', "', ',"', tight=True):
            raise NotMine

    def accept_stray_closer(self) -> bool:
        """Move past a closing tag that is misspelt, or that the end of the text cut in half."""
        start = self.position
        if self.accept("</"):
            word = self.run(NAME)
            if (word.startswith(MARKUP_WORDS) and self.accept(">", tight=True)) or self.at_end():
                return True
        self.position = start
        return False

    def broken(self, start: int, doubt: int, fault: Exception) -> str:
        """Take arguments that cannot be read, up to the first markup after the place of `doubt`."""
        if not self.marked or (isinstance(fault, NotYet) and (self.cut or not self.ended)):
            raise fault
        stops = re.compile("|".join(map(re.escape, (*self.closers, *self.markers))) or r"\Z")
        stop = stops.search(self.text, doubt)
        if stop is None and (self.cut or not self.ended):
            raise NotYet
        if isinstance(fault, NotYet):
            self.position = len(self.text)
        self.rewind(stop.start() if stop else len(self.text))
        raw, self.closed_by_end = self.text[start : self.position], stop is None
        if token := _LEFT_BEHIND.search(raw):  # the model gave the call up, and went on
            self.rewind(start + token.start())
            raise NotMine
        if any(self.tools.resolve(name) for name in _NAMED_CALL.findall(raw)):
            raise NotMine  # it ran into another call, which mending this one would lose
        return raw
