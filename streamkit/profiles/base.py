"""What a profile is."""

from collections.abc import Mapping
from typing import ClassVar, Literal, get_args

from msgspec import Struct

from streamkit.jsontext import Json, dump
from streamkit.markdown import unfenced

Level = Literal["off", "low", "medium", "high"]
LEVELS: tuple[Level, ...] = get_args(Level)

_RANGES = {"temperature": (0, 2), "top_p": (0, 1), "top_k": (1, 1_000_000), "presence_penalty": (-2, 2)}


def check_level(level: object) -> None:
    if level is not None and level not in LEVELS:
        raise ValueError(f"reasoning must be one of {', '.join(LEVELS)}, not {level!r}.")


class Profile(Struct, frozen=True, kw_only=True):
    """What is known of a model. A subclass states the facts, and an instance holds a user's options.

    The defaults suit a model of which nothing is known. The options `temperature`, `top_p`, `top_k` and
    `presence_penalty` take the place of the advised values.
    """

    names: ClassVar[str] = ""
    """A regular expression that the model's names contain, in any letter case."""
    context_size: ClassVar[int | None] = None
    """In tokens, where it is known."""
    sampling: ClassVar[Mapping[str, float]] = {}
    """The request fields that its authors advise."""
    thinking_sampling: ClassVar[Mapping[str, float] | None] = None
    """In place of `sampling` while the model thinks, where its authors advise another."""
    default_reasoning: ClassVar[Level | None] = None
    """None leaves it to the server."""
    reasoning_levels: ClassVar[Mapping[str, Json]] = {
        level: {"reasoning_effort": "none" if level == "off" else level} for level in LEVELS
    }
    """Each level's request fields, as vLLM takes them. Empty for a model that cannot think."""
    takes_images: ClassVar[bool] = True
    """Whether a message may hold an image."""
    takes_pdf_as: ClassVar[Literal["file", "pages"] | None] = "file"
    """As a file, as an image of each page, or not at all."""
    takes_pdf_for_structured_output: ClassVar[bool] = True
    """Whether a request for structured output may hold a PDF too."""
    strict_tools_on: ClassVar[tuple[str, ...]] = ()
    """The servers that really hold this model to a strict tool's schema."""
    strict_schemas_on: ClassVar[tuple[str, ...]] = ()
    """The servers that hold it to a `response_format`'s schema only if that says `strict`."""
    history_rules: ClassVar[tuple[str, ...]] = ()
    """What its servers demand of the history, by the names in `history.RULES`."""
    writes_null_as_text: ClassVar[bool] = False
    """Whether `"null"` in a nullable field means null."""
    plain_reasoning_blocks: ClassVar[tuple[str, ...]] = ()
    """Reasoning markers that would be ordinary text from any other model, by their name in `dialects`."""
    opens_reasoning: ClassVar[Literal["always", "when asked"] | None] = None
    """When its chat template ends the prompt with `<think>`, so that the model writes only the closer."""
    stand_in_signature: ClassVar[str] = ""
    """What the server takes in place of a thought signature that a call lacks."""

    reasoning: Level | None = None
    """An option: how much the model thinks. None takes `default_reasoning`."""
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    presence_penalty: float | None = None

    def __post_init__(self) -> None:
        check_level(self.reasoning)
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            kinds = (int,) if name == "top_k" else (int, float)
            if value is not None and not (type(value) in kinds and low <= value <= high):
                raise ValueError(f"{type(self).__name__} takes a {name} from {low} to {high:,}, not {value!r}.")

    def system_prompt(self, prompt: str) -> str:
        """The system prompt to send in place of the caller's, which may be empty."""
        return prompt

    def structured_messages(self, messages: list[Json], schema: Json) -> list[Json]:
        """The messages of a request for structured output. A server enforces the schema, but does not show it."""
        *earlier, last = messages
        instruction = f"Answer with JSON alone, by this schema: {dump(schema)}"
        if last.get("role") != "user":
            return [*messages, {"role": "user", "content": instruction}]
        if isinstance(content := last["content"], str):
            return [*earlier, last | {"content": f"{content}\n\n{instruction}"}]
        return [*earlier, last | {"content": [*content, {"type": "text", "text": instruction}]}]

    def read_structured(self, text: str) -> str:
        """The JSON in the answer to such a request. What has one reading is repaired afterwards."""
        return unfenced(text)

    def sampling_for(self, *, thinks: bool) -> Json:
        """The advised sampling, under the user's options."""
        advised = self.thinking_sampling if thinks and self.thinking_sampling is not None else self.sampling
        options = {name: getattr(self, name) for name in _RANGES}
        chosen = {name: value for name, value in options.items() if value is not None}
        return {**advised, **chosen}
