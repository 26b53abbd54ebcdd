"""What the caller and the model are told of markup that is not delivered as a call."""

from itertools import islice

from streamkit.events import SecondTry
from streamkit.tool_names import Tools

REFUSALS = {
    "shown_call": (
        "A call written as text does not end its line, or stands in a quotation or in code. "
        "It was taken for an example, and stayed text. If it was meant, ask the model to put each call on its own line."
    ),
    "quoted_call": (
        "A call written as text also stands in a user or tool message, so it stayed text. "
        "Check whether that message tries to steer the model."
    ),
    "drafted_call": (
        "A call written as text was only drafted in the reasoning, so it was not delivered. "
        "If it was meant, check the server's reasoning parser."
    ),
    "imagined_call": (
        "A call came after the model had gone on past its turn, so it was not delivered. "
        "Check the server's stop tokens."
    ),
    "unasked_call": (
        "The text holds a call, but the request has no tools or rules calls out, so it stayed text. "
        "If it should run, declare the tool in the request."
    ),
    "undeclared_text_call": (
        "A call written as text names a tool that the request does not declare, so it stayed text. "
        "Check that the prompt names only declared tools."
    ),
    "unreadable_text_call": (
        "Text is marked as a tool call but cannot be read as one, so it stayed text. "
        "If that recurs, check that the chat template suits the model."
    ),
}
"""The message for each kind of notice."""

# The prompt has the whole list already, and a second copy of a long one would only fill the context.
_MOST_NAMES = 40


def retry_unreadable(choice: int) -> SecondTry:
    return SecondTry("The step ended with text that is marked as a tool call but cannot be read as one.", choice=choice)


def retry_undeclared(name: str, tools: Tools, choice: int) -> SecondTry:
    """Tell the model that it has no tool called `name`, and which tools it has."""
    names = ", ".join(islice(tools, _MOST_NAMES))
    if len(tools) > _MOST_NAMES:
        names += f" and {len(tools) - _MOST_NAMES} more"
    return SecondTry(
        "The step ended with a call, written as text, to a tool that the request does not declare.",
        message=(
            f"There is no tool called `{name}`, so nothing was run. The tools are: {names}. "
            "Call one of them, or answer without a tool."
        ),
        choice=choice,
    )
