"""Finds the end of reasoning whose opener stood in the prompt."""

from streamkit.arguments.cursor import Cursor, NotYet
from streamkit.dialects.lines import LineSoFar, is_named
from streamkit.jsontext import as_dict
from streamkit.markdown import CONTEXT, ends_in_code
from streamkit.profiles import Profile
from streamkit.request import Request

_CLOSER = "</think>"
# Each closer is judged by all the text before it, so looking at every one of many would be quadratic.
_MOST_NAMED_CLOSERS = 8


def may_begin_in_reasoning(request: Request, profile: Profile) -> bool:
    """Whether the model's chat template is known to end this request's prompt with `<think>`."""
    if profile.opens_reasoning is None or request.body.get("continue_final_message"):
        return False
    wish = _wish_for_reasoning(request)
    if wish is None:
        return profile.opens_reasoning == "always"
    return wish


def _wish_for_reasoning(request: Request) -> bool | None:
    """False if the request turns thinking off or hides it, True if it turns it on, and None if it does not say."""
    body = request.body
    template = as_dict(body.get("chat_template_kwargs"))
    reasoning = as_dict(body.get("reasoning"))
    switches = (
        template.get("enable_thinking"),
        template.get("thinking"),
        body.get("enable_thinking"),
        reasoning.get("enabled"),
    )
    effort = body.get("reasoning_effort") or reasoning.get("effort")
    is_off = False in switches or effort == "none"
    is_hidden = body.get("include_reasoning") is False or reasoning.get("exclude") is True
    if is_off or is_hidden or body.get("reasoning_format") == "hidden":
        return False
    return True if effort or True in switches else None


class CloserSearch:
    """Holds the start of a text until a closer shows that it is reasoning.

    Without one it is the answer, as when the server has taken the reasoning out and sent none of it.
    """

    def __init__(self, most_held: int) -> None:
        self._most_held = most_held
        self._pieces: list[str] = []
        self._size = 0
        self._tail = ""
        """The end of the text in which a closer may have begun, or stands unjudged."""
        self._named_closers = 0

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @property
    def has_given_up(self) -> bool:
        return self._size > self._most_held or self._named_closers > _MOST_NAMED_CLOSERS

    def add(self, piece: str) -> int | None:
        """Hold `piece` too, and give the closer's position in `text` if it has now come."""
        recent = self._tail + piece
        self._pieces.append(piece)
        self._size += len(piece)
        self._tail = recent[1 - len(_CLOSER) :]
        if _CLOSER not in recent:
            return None
        text = self.text
        position = text.find(_CLOSER, len(text) - len(recent))
        while position >= 0 and self._named_closers <= _MOST_NAMED_CLOSERS:
            try:
                if not _is_only_named(text, position):
                    return position
            except NotYet:
                self._tail = text[position:]
                return None
            self._named_closers += 1
            position = text.find(_CLOSER, position + 1)
        return None


def _is_only_named(text: str, position: int) -> bool:
    """Whether the closer at `position` is code, or a word of a sentence that goes on after it."""
    before = text[:position]
    line = before.rpartition("\n")[2]
    line_so_far = LineSoFar(line[:CONTEXT], line[-CONTEXT:])
    after = Cursor(text, position + len(_CLOSER), ended=False)
    if ends_in_code(before) or is_named(line_so_far, after):
        return True
    # A template glues the answer to the closer or puts it on a new line, so spaces on both sides are a sentence's.
    return line_so_far.names and text.startswith(" ", after.position)
