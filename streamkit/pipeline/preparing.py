"""Runs a request through the stages before it is sent."""

from collections.abc import Iterable

from streamkit.events import Event, Notice
from streamkit.pipeline.stage import Stage
from streamkit.request import Request


def prepared(request: Request, stages: Iterable[Stage]) -> tuple[Request, list[Event]]:
    notices: list[Event] = []
    for stage in stages:
        output = stage.prepare(request)
        # A dict is a body that was given in place of a request, and gets the same error as any other mistake.
        items = output if isinstance(output, Iterable) and not isinstance(output, dict) else (output,)
        for item in items:
            if isinstance(item, Request):
                request = item
            elif isinstance(item, Notice):
                notices.append(item)
            else:
                raise TypeError(
                    f"{type(stage).__name__}.prepare gave {type(item).__name__}. "
                    "Return or yield the request, or request.replace(...), and any notices."
                )
    return request, notices
