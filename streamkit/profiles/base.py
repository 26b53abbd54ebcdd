from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    """Facts about a model family. The defaults suit a model of which nothing is known."""

    names: str = ""
    """A regular expression that the family's model names contain."""
    writes_null_as_text: bool = False
    """Whether `"null"` in a nullable field means null."""
    plain_reasoning_blocks: tuple[str, ...] = ()
    """Reasoning markers that would be ordinary text from any other model, by their name in `dialects`."""
    stand_in_signature: str = ""
    """What the server takes in place of the thought signature that a call recovered from text lacks."""
