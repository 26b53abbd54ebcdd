"""From symptoms to the server flag that is probably wrong."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from streamkit.client.prompted_tools import lacks_parser
from streamkit.live.trials import Trial

# vLLM 0.35's parser for each dialect.
_PARSERS = {"gemma": "gemma4", "qwen": "qwen3_coder", "hermes": "hermes", "mistral": "mistral"}


def diagnose(guarded: Sequence[Trial], plain: Sequence[Trial]) -> Iterator[str]:
    notices = [notice for trial in guarded for notice in trial.notices]
    kinds = {notice.kind for notice in notices}
    errors = {trial.error.kind: trial.error for trial in guarded if trial.error}
    dialects = Counter(
        found[1] for n in notices if n.kind == "text_call" and (found := re.search(r"\((.+?)\)", n.message))
    )
    dialect = next((name for name, _ in dialects.most_common(1)), "")
    parser = _PARSERS.get(dialect, "NAME")
    if any(trial.error and lacks_parser(trial.error) for trial in plain):
        yield "The server has no tool parser. Start vLLM with --enable-auto-tool-choice --tool-call-parser NAME."
    elif dialect:
        yield f"Calls arrive as {dialect} text, so the tool parser is the wrong one. Try --tool-call-parser {parser}."
    elif "missing_call" in kinds or (
        "empty" in errors and errors["empty"].status != 422 and not _only_thought(guarded)
    ):
        yield "Steps end with nothing in them, which is how a wrong --tool-call-parser swallows a call."
    if kinds & {"reasoning_in_text", "reasoning_closer"}:
        yield "Reasoning arrives in the text, so the server has no reasoning parser. Add --reasoning-parser NAME."
    elif _only_thought(guarded):
        yield "Answers arrive as reasoning, so the --reasoning-parser does not suit the model or its template."
    if any(error.status == 422 for error in errors.values()):
        yield "The token limit cut some steps. Raise --max-tokens."
    faults = {fault.kind: fault for trial in guarded if (fault := trial.server_fault)}
    yield from (f"The server refused or failed: {fault}" for fault in faults.values())


def _only_thought(trials: Sequence[Trial]) -> bool:
    errors = (trial.error for trial in trials if trial.error and trial.error.status != 422)
    return any(error.kind == "empty" and error.partial and error.partial.reasoning for error in errors)
