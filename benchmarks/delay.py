"""How much of a healthy answer the pipeline holds back."""

import re
from collections.abc import Iterator
from pathlib import Path

import streamkit
from benchmarks.workloads import REQUEST
from streamkit.testing.replies import DONE, chunk, event, tokens

TEXTS = {path.stem: path.read_text("utf-8") for path in sorted(Path(__file__).with_name("texts").glob("*.txt"))}

_IDEOGRAPHS = re.compile(r"([\u3040-\u9fff]{1,2})")  # tokenizers cut these finer than words


def held_characters(text: str) -> list[int]:
    """After each chunk, not counting trailing white space."""
    pieces = [piece for token in tokens(text) for piece in _IDEOGRAPHS.split(token) if piece]
    delivered, held = "", []

    def source() -> Iterator[bytes]:
        sent = ""
        for piece in pieces:
            yield event(chunk({"content": piece}))
            sent += piece
            held.append(len(sent.rstrip()) - len(delivered.rstrip()))
        yield event(chunk({}, "stop")) + DONE

    for piece in streamkit.wrap_sync(source(), REQUEST).text():
        delivered += piece
    assert delivered == text
    return held
