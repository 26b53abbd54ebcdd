"""The calls that were found in the text, and the white space that leaves the text with them."""

from dataclasses import dataclass

from streamkit.events import ToolCall


@dataclass(slots=True, kw_only=True)
class Found:
    """One piece of markup and its calls. A reasoning closer that may yet go with the calls after it has none."""

    offset: int
    markup: str
    dialect: str = ""
    calls: tuple[ToolCall, ...] = ()
    is_sure: bool = False
    """False while prose could still show that it was only mentioned."""
    closed_by_end: bool = False
    """Whether only the end of the text closed its arguments."""
    previewed_id: str = ""
    """The id under which one of its calls was announced while it was being read."""


Run = list[Found | str]
"""The markup and white space since the last prose."""


def text_left_by(run: Run, *, opens_text: bool, ends_text: bool) -> list[str]:
    """What stays in the text when the calls that are sure have left it.

    White space goes where it lies between calls, and where calls leave it at either end of the text.
    """
    kept: list[str] = []
    space: list[str] = []
    follows_call = False
    for item in run:
        if isinstance(item, str):
            space.append(item)
            continue
        if item.is_sure:
            if not (follows_call or opens_text):
                kept += space
        else:
            if not (follows_call and opens_text):
                kept += space
            kept.append(item.markup)
            opens_text = False
        space = []
        follows_call = item.is_sure
    if not (follows_call and (opens_text or ends_text)):
        kept += space
    return kept
