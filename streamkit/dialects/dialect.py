"""What a dialect is."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto

from streamkit.dialects.markup import Call, Markup


@dataclass(frozen=True, slots=True)
class Dialect:
    """One way to write tool calls as text."""

    name: str
    """For notices, and for choosing it in `ExtractToolCalls`."""
    markers: tuple[str, ...]
    """What a call opens with."""
    parse: Callable[[Markup], Iterable[Call]]
    """Reads the text after a marker. It raises `NotYet` or `NotMine`, as the cursor's methods do."""
    _: KW_ONLY
    closers: tuple[str, ...] = ()
    """Markup that may follow a call, and leaves the text with it."""

    def __post_init__(self) -> None:
        for literals in (self.markers, self.closers):
            if not isinstance(literals, tuple) or not all(m and not m[0].isspace() for m in literals):
                raise ValueError(
                    f"The markers and closers of dialect {self.name!r} must be tuples of strings that "
                    f"begin with a visible character, not {literals!r}."
                )


class Place(Enum):
    """Where a form without a marker must stand to count."""

    LINE = auto()
    """On lines of its own, at the start or the end of the message."""
    SENTENCE = auto()
    """That, or glued to a full stop at the end of the message."""
    MESSAGE = auto()
    """As the whole message."""


@dataclass(frozen=True, slots=True)
class Unmarked(Dialect):
    """A form that could be prose. Its `markers` are only what it starts with, and `parse` reads them too.

    With none, it starts with a tool's name.
    """

    place: Place = Place.LINE
