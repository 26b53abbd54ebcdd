"""The ways in which models write tool calls and reasoning as text, and what you need to add one."""

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.dialects.dialect import Dialect
from streamkit.dialects.families import DIALECTS
from streamkit.dialects.markup import Call, Markup

__all__ = ["DIALECTS", "Call", "Dialect", "Markup", "NotMine", "NotYet"]
