"""`streamkit cases`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from streamkit.cli.exits import fail
from streamkit.cli.inputs import read_recording
from streamkit.cli.terminal import warn
from streamkit.live.evaluation.saved import case_from
from streamkit.live.printable import printable


def cases(recordings: Annotated[list[Path], typer.Argument(help="Saved exchanges, or folders of them.")]) -> None:
    """Print saved exchanges as a set for `eval`. Each expects the calls that were made, so read them over."""
    paths = [path for given in recordings for path in (sorted(given.glob("*.sse")) if given.is_dir() else [given])]
    try:
        made = [case_from(str(path), read_recording(path)) for path in paths]
    except ValueError as fault:
        fail(str(fault))
    if not made:
        fail("There is no recording in those folders. `streamkit serve --save-to FOLDER` makes some.")
    warn((f"{case['name']}: {case['note']}" for case in made if "note" in case), stderr=True)
    lines = (json.dumps(case, ensure_ascii=False) for case in made)
    # As bytes, since a set is UTF-8 whatever the terminal's encoding.
    sys.stdout.buffer.write("".join(printable(line, json.dumps) + "\n" for line in lines).encode())
