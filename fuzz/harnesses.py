"""Coverage-guided harnesses: python -m fuzz.harnesses sse|scanner|json [libFuzzer's options]

Each says first what must hold for any bytes at all. Any exception is a finding.
"""

import json
import logging
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(include=["streamkit"]) if __name__ == "__main__" else nullcontext():
    import streamkit
    from streamkit.arguments.cursor import TooDeep
    from streamkit.arguments.repair import repair
    from streamkit.arguments.schema import Schema
    from streamkit.jsontext import dump, load_object
    from streamkit.testing.fuzzing.truth import TOOLS
    from streamkit.testing.replies import chunk

CORPUS = Path(__file__).with_name("corpus")
REQUEST = {"model": "gpt-oss", "tools": TOOLS, "messages": [{"role": "user", "content": "[get_time()]"}]}


def result_of(source, request=REQUEST):
    try:
        step, kind = streamkit.wrap_sync(source, request).result(), None
    except streamkit.StreamError as error:
        step, kind = error.partial, error.kind
    return step.text, step.reasoning, dump([[call.name, call.arguments] for call in step.calls]), kind


def in_pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def sse(data):
    """Any body gives a result or a `StreamError`, and the same one wherever its reads end."""
    size, body = 1 + sum(data[:1]) % 23, data[1:]
    by_event = [part + b"\n\n" for part in body.split(b"\n\n")]
    by_event[-1] = by_event[-1][:-2]
    assert result_of([body]) == result_of(in_pieces(body, size)) == result_of(by_event)


def scanner(data):
    """Any text gives the same result wherever it is cut, and stays as it is unless a notice says otherwise."""
    size, text = 1 + sum(data[:1]) % 31, data[1:].decode(errors="ignore")
    finish = chunk({}, "length" if sum(data[:1]) > 200 else "stop")
    whole = [chunk({"content": text}), finish]
    result = result_of(whole)
    assert result == result_of([*(chunk({"content": piece}) for piece in in_pieces(text, size)), finish])
    if result[3] is None and result[0] != text:
        assert streamkit.wrap_sync(whole, REQUEST).result().notices


def lenient_json(data):
    """Valid JSON reads as `json` reads it, and whatever is repaired is valid JSON that needs no more repair."""
    text = data.decode(errors="ignore")
    try:
        repaired = repair(text, Schema({}))
    except TooDeep:
        return
    if isinstance(repaired, dict):
        assert dump(repair(dump(repaired), Schema({}))) == dump(repaired)
    if isinstance(repaired, dict) and (valid := load_object(text)) is not None:
        assert json.dumps(repaired) == json.dumps(valid)


HARNESSES = {"sse": sse, "scanner": scanner, "json": lenient_json}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in HARNESSES:
        sys.exit(__doc__)
    logging.disable()
    name, options = sys.argv[1], sys.argv[2:]
    # What the run learns goes to the first folder, which keeps the corpus small.
    folders = [tempfile.mkdtemp(prefix=f"corpus-{name}-"), str(CORPUS / name)]
    atheris.Setup([sys.argv[0], "-max_len=600", "-timeout=20", *options, *folders], HARNESSES[name])
    atheris.Fuzz()
