"""Finds the end of reasoning whose opener stood in the prompt."""

from streamkit.dialects.lines import LineSoFar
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
    is_off = False in switches or "none" in (body.get("reasoning_effort"), reasoning.get("effort"))
    is_hidden = body.get("include_reasoning") is False or reasoning.get("exclude") is True
    if is_off or is_hidden or body.get("reasoning_format") == "hidden":
        return False
    return True if True in switches else None


class CloserSearch:
    """Holds the start of a text until a closer shows that it is reasoning.

    Without one it is the answer, as when the server has taken the reasoning out and sent none of it.
    """

    def __init__(self, most_held: int) -> None:
        self._most_held = most_held
        self._pieces: list[str] = []
        self._size = 0
        self._tail = ""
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
            if not _names_what_follows(text[:position]):
                return position
            self._named_closers += 1
            position = text.find(_CLOSER, position + 1)
        return None


def _names_what_follows(text: str) -> bool:
    line = text.rpartition("\n")[2]
    return LineSoFar(line[:CONTEXT], line[-CONTEXT:]).names or ends_in_code(text)
