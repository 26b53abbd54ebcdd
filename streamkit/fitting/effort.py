"""A level of `reasoning_effort` that the model does not have."""

import re
from collections.abc import Callable

from streamkit.fitting.remedy import Learnt
from streamkit.jsontext import as_dict
from streamkit.request import Request

_SCALE = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_LIST_OF_LEVELS = re.compile(r"(?:Supported (?:types|values) are|must be either|should be one of)([^.\]\n]{1,200})")
_HARMONY = ("low", "medium", "high")
_FIELD, _TEMPLATE = "reasoning_effort", "chat_template_kwargs"


def supported_levels(message: str, sent: Request) -> Learnt | None:
    listed = _LIST_OF_LEVELS.search(message)
    if listed:
        levels = tuple(level for level in _SCALE if level in re.findall(r"\w+", listed[1]))
    elif "Harmony" in message:
        levels = _HARMONY
    else:
        return None
    # A server may turn thinking off before the template sees the level, so `none` can work without being listed.
    asked = (sent.body.get(_FIELD), as_dict(sent.body.get(_TEMPLATE)).get(_FIELD))
    return {"levels": levels, "refuses_none": "none" in asked} if levels else None


def with_nearest_level(request: Request, levels: tuple[str, ...], refuses_none: bool) -> Request:
    def nearest(asked: object) -> object:
        if not isinstance(asked, str) or asked not in _SCALE or (asked == "none" and not refuses_none):
            return asked
        # Of two that are equally near, the higher is the first that `min` sees.
        return min(reversed(levels), key=lambda level: abs(_SCALE.index(level) - _SCALE.index(asked)))

    return _with_level(request, nearest)


def without_level(request: Request) -> Request:
    return _with_level(request, lambda _: None)


def without_thinking(request: Request) -> Request:
    return _with_level(request, lambda asked: asked if asked == "none" else None)


def _with_level(request: Request, change: Callable[[object], object]) -> Request:
    """The level may also stand among the template's arguments. None leaves it out."""
    if request.body.get(_FIELD) is not None:
        request = request.replace(**{_FIELD: change(request.body[_FIELD])})
    arguments = dict(as_dict(request.body.get(_TEMPLATE)))
    if arguments.get(_FIELD) is not None:
        arguments[_FIELD] = change(arguments[_FIELD])
        if arguments[_FIELD] is None:
            del arguments[_FIELD]
        request = request.replace(**{_TEMPLATE: arguments})
    return request
