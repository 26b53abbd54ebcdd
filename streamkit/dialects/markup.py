"""The cursor that a dialect reads with."""

import re

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.arguments.lenient import Reader
from streamkit.arguments.schema import Schema
from streamkit.dialects.dialect import Dialect, Unmarked
from streamkit.jsontext import Json, load_object
from streamkit.request import Tools

NAMESPACES = ("functions.", "default_api.", "default_api:")

_NAME = re.compile(r"[\w.:-]*")
_EXTRA_CLOSERS = re.compile(r"[}\]]*")
_NAMED_CALL = re.compile(r"""name["']?\s*:\s*["']([\w.:-]+)""")


class Markup(Cursor):
    """The text after a marker."""

    marker = ""
    """The marker that was found."""

    def __init__(
        self,
        text: str,
        position: int,
        dialect: Dialect,
        tools: Tools,
        *,
        ended: bool,
        cut: bool,
        max_depth: int,
    ) -> None:
        super().__init__(text, position, ended=ended, max_depth=max_depth)
        self.dialect, self.tools, self.cut = dialect, tools, cut
        self.marked = not isinstance(dialect, Unmarked)
        """Whether markup has shown that this is meant as a call."""
        self.named: str | None = None
        self.opened = False
        """Whether the arguments, or JSON around them, have begun."""
        self.closed_by_end = False
        """Whether only the end of the text closed the arguments."""
        self.parts: list[str] = []
        """Pieces of the markup that are a call by themselves, and so could be a quotation."""
        self.reach = position
        """How far the text was read before a move back."""

    def rewind(self, position: int) -> None:
        self.reach, self.position = max(self.reach, self.position), position

    def name(self) -> str:
        """Read a tool's name, with any namespace."""
        self.skip_space()
        if not (name := self.run(_NAME)):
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
            self.check_object_ended()
        except (NotYet, NotMine) as fault:
            return self.broken(start, reader.last_string, fault)
        return self.as_written(value, start, end)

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

    def broken(self, start: int, doubt: int, fault: Exception) -> str:
        """Take arguments that cannot be read, up to the first markup after the place of `doubt`."""
        if not self.marked or (isinstance(fault, NotYet) and (self.cut or not self.ended)):
            raise fault
        stops = re.compile("|".join(map(re.escape, (*self.dialect.closers, *self.dialect.markers))) or r"\Z")
        stop = stops.search(self.text, doubt)
        if stop is None and (self.cut or not self.ended):
            raise NotYet
        if isinstance(fault, NotYet):
            self.position = len(self.text)
        self.rewind(stop.start() if stop else len(self.text))
        raw = self.text[start : self.position]
        if any(self.tools.resolve(name) for name in _NAMED_CALL.findall(raw)):
            raise NotMine  # it ran into another call, which mending this one would lose
        return raw
