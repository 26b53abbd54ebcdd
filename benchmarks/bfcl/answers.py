"""What SmolLM3-3B wrote, each text filed under the request that it answers."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import msgspec

from streamkit.jsontext import Json

MODEL = "HuggingFaceTB/SmolLM3-3B"
FILE = Path(__file__).with_name("answers.jsonl")


class AnswerSet(NamedTuple):
    """Answers that are reported together, and how they were sampled."""

    title: str
    temperature: float
    top_p: float
    max_tokens: int
    thinking: bool = False


SETS = {
    "bfcl": AnswerSet("BFCL", 0.0, 1.0, 256),
    "thinking": AnswerSet("BFCL, thinking", 0.6, 0.95, 700, thinking=True),
    "hard": AnswerSet("Hard arguments", 1.0, 1.0, 120),
    "fresh": AnswerSet("Fresh hard arguments", 0.6, 0.95, 120),
    "held_out": AnswerSet("Later hard arguments", 0.6, 0.95, 80),
}


class Generation(msgspec.Struct, frozen=True, omit_defaults=True):
    """The model's own text, before any parser."""

    text: str
    cut: bool = False
    """Whether the token limit ended it."""


class SavedAnswer(msgspec.Struct):
    """One attempt at one question, with any further requests that it led to."""

    set: str
    id: str
    sample: int
    generations: dict[str, Generation] = {}
    """By `fingerprint`."""


# These change how an answer travels, and not what the model writes.
_OF_THE_WIRE = {"stream", "stream_options", "return_token_ids"}


def fingerprint(body: Json, earlier: int) -> str:
    """The count of earlier requests is part of it, since a model that is asked the same again may answer otherwise."""
    asked = {key: value for key, value in body.items() if key not in _OF_THE_WIRE}
    return f"{earlier}-{hashlib.sha256(msgspec.json.encode(asked, order='sorted')).hexdigest()[:12]}"


def load() -> list[SavedAnswer]:
    """All of them, set by set."""
    return msgspec.json.Decoder(SavedAnswer).decode_lines(FILE.read_bytes())


def save(answers: list[SavedAnswer]) -> None:
    """Replaces the file."""
    FILE.write_bytes(msgspec.json.Encoder().encode_lines(answers))
