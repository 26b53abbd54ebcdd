"""Proper edits and writes of real text are never changed, however the history shows the file.

Set HEALTHY_EDITS to the number of calls to try. The seed is fixed.
"""

import json
import os
import random
import re
import sysconfig
from itertools import islice
from pathlib import Path

from streamkit.arguments.backslashes import reread
from streamkit.arguments.doubts import doubts_in

CALLS = int(os.environ.get("HEALTHY_EDITS", "1000"))

FOLDERS = ("new", "table", "temp", "backup", "files", "reports", "bin", "notes", "tests", "Users", "fonts")
TEX = (r"\frac{a}{b}", r"\theta", r"\nabla f", r"x \ne y", r"a \\ b", r"\text{if}", r"\begin{proof}", r"\alpha", "\n")
# With these, a proper escape looks like a path, a command or a word boundary.
LOOK_ALIKES = ("\fpage", "_\bu_\bn", "\theta", "\nabla", "x \ne = 1", "Plan C:\none\ttrue.txt", "C:\temp", "\n", "\n")


def windows_script(rng):
    def path():
        return "\\".join([rng.choice(["C:", "D:", r"\\nas", "src", ""]), *rng.sample(FOLDERS, 3)]) + ".txt"

    forms = ["copy {} {}\r\n", 'dir "{}"\n', "root={}\n", "{}\n"]
    return "".join(rng.choice(forms).format(path(), path()) for _ in range(40))


def kinds_of_file(rng):
    """Python's own modules, and made-up files that are full of the doubtful shapes."""
    modules = [path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))]
    modules = [text for text in modules if "\\" in text]
    return [
        modules,
        [text for text in modules if re.search(r"re\.compile\(r.*\\|[Cc]:\\", text)],
        [windows_script(rng) for _ in range(20)],
        [" ".join(rng.choices(TEX, k=200)) for _ in range(20)],
        [" ".join(rng.choices(LOOK_ALIKES, k=100)) for _ in range(20)],
    ]


def excerpt(text, rng):
    """Forty lines of a file, and a piece of them that is mostly near a backslash."""
    lines = text.split("\n")
    marked = [number for number, line in enumerate(lines) if "\\" in line]
    at = rng.choice(marked if marked and rng.random() < 0.8 else range(len(lines)))
    piece = "\n".join(lines[max(at - rng.randint(0, 3), 0) : at + rng.randint(1, 4)])
    if rng.random() < 0.3:
        middle = len(piece) // 2
        piece = piece[rng.randint(0, middle) : rng.randint(middle, len(piece))]
    return "\n".join(lines[max(at - 20, 0) : at + 20]), piece


def call_and_result(arguments, result):
    call = {"id": "c1", "type": "function", "function": {"name": "file", "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c1", "content": result}]


def numbered(text):
    return "".join(f"{number:6}\t{line}\n" for number, line in enumerate(text.split("\n"), 1))


def histories(text):
    results = {
        "plain": text,
        "numbered": numbered(text),
        "JSON": json.dumps({"content": text}),
        "numbered, in JSON": json.dumps({"content": numbered(text)}, ensure_ascii=False),
        "JSON in JSON": json.dumps([{"text": json.dumps({"content": text})}]),
        "JSON in prose": f"Here's what it's got: {json.dumps(text)} (done)",
        "JSON that is cut": f"[cut] {json.dumps(text)[1:-1]} [cut]",
        "a notebook's lines": numbered(json.dumps([line + "\n" for line in text.split("\n")], indent=1)),
        "a repr": repr({"content": text}),
        "a repr that is cut": f"[cut] {repr(text)[1:-1]} [cut]",
    }
    return {way: call_and_result({"path": "f"}, result) for way, result in results.items()} | {
        "pasted": [{"role": "user", "content": f"```\n{text}\n```"}],
        "a past call": call_and_result({"path": "f", "content": text}, "Written."),
    }


def edits(text, piece, rng):
    changed = rng.choice([piece.replace("=", ":="), piece + "\n# checked", ""])
    yield {"old_string": piece, "new_string": changed}
    yield {"content": rng.choice([piece + "\n", text.replace(piece, changed)])}
    # These change an escape on purpose, so their new text stands in the file as it is written.
    for escape, character in (("\\\\", "\\"), ("\\n", "\n"), ("\\t", "\t")):
        if escape in piece:
            yield {"old_string": piece, "new_string": piece.replace(escape, character)}


def healthy_calls(rng):
    kinds = kinds_of_file(rng)
    while True:
        text, piece = excerpt(rng.choice(rng.choice(kinds)), rng)
        way, history = rng.choice(list(histories(text).items()))
        for arguments in edits(text, piece, rng) if piece.strip() else ():
            written = json.dumps(arguments, ensure_ascii=rng.random() < 0.3)
            yield way, written, [{"role": "user", "content": "Tidy this file."}, *history]


def test_a_proper_call_is_never_changed():
    calls = list(islice(healthy_calls(random.Random(0)), CALLS))
    assert [(way, written) for way, written, messages in calls if reread(written, messages)] == []
    in_doubt = [written for _, written, _ in calls if doubts_in(written).words]
    assert len(in_doubt) > CALLS // 10, "Too few calls put the guards to the test."
