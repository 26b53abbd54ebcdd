"""How much prose the pipeline holds back."""

import streamkit
from benchmarks.workloads import PROSE, workload
from streamkit.testing.replies import tokens


def held_characters() -> list[int]:
    """After each chunk, not counting trailing white space."""
    (request, parts), words, delivered, held = workload("prose", 3), tokens(PROSE * 3), "", []

    def source():
        for count, part in enumerate(parts):
            yield part
            if 0 < count <= len(words):
                held.append(len("".join(words[:count]).rstrip()) - len(delivered.rstrip()))

    for piece in streamkit.wrap_sync(source(), request).text():
        delivered += piece
    return held
