"""How a server wrapped its response, kept so that rewritten chunks look like its own."""

from dataclasses import dataclass, field

from streamkit.jsontext import Json

HEAD_FIELDS = ("id", "object", "created", "model", "system_fingerprint", "service_tier")


@dataclass(slots=True)
class Envelope:
    head: Json = field(default_factory=dict)
    """The fields that every chunk repeats."""
    streamed_choices: set[int] = field(default_factory=set)
    """The choices that have had a delta."""
    reasoning_fields: tuple[str, ...] = ()
    """The server's names for reasoning, if it has sent any."""
    finish_fields: dict[int, Json] = field(default_factory=dict)
    """What came beside each choice's finish reason, such as `stop_reason`."""
    closing_fields: Json = field(default_factory=dict)
    """What came on the last chunks, such as `timings`."""
    software: str = ""
    """`vllm`, `sglang` or `llamacpp`, if the latest response bears that server's marks."""
    usage_stands_alone: bool = False
    """Whether usage had a chunk with no choices. Clients that did not ask for one crash on it."""
