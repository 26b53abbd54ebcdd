"""A run's answer: as one text, or as a value of the caller's type."""

from collections.abc import Iterable

from streamkit.client.types import schema_of
from streamkit.events import Step
from streamkit.jsontext import Json, dump

ASK_AGAIN: Json = {"role": "user", "content": "Now give your final answer as JSON that fits the schema."}


def joined_text(steps: Iterable[Step]) -> str:
    """The steps' texts, with nothing said twice."""
    said: list[str] = []
    for step in steps:
        text = step.text.strip()
        while copy := next((earlier for earlier in said if _opens_with(text, earlier)), None):
            text = "".join(text.split(maxsplit=len(copy.split()))[len(copy.split()) :])
        if text:
            said.append(text)
    return "\n\n".join(said)


def instruction_for(answer_type: type) -> str:
    """In words, since under a `response_format` many servers let the model call no tool."""
    return f"Write your final answer as JSON alone, which fits this schema:\n{dump(schema_of(answer_type))}"


def _opens_with(text: str, earlier: str) -> bool:
    words, own = earlier.split(), text.split()
    return own[: len(words)] == words and (len(own) == len(words) or earlier[-1] in ".!?…。")
