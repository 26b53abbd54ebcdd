"""From evidence to the server flag that is probably wrong."""

from collections.abc import Iterator, Sequence

from streamkit.advice import advice
from streamkit.fitting import lacks_tool_support
from streamkit.live.evidence import Evidence
from streamkit.live.symptoms import holds_call_marker
from streamkit.live.trials import Trial

# vLLM 0.36's parser for each dialect.
_PARSERS = {"gemma": "gemma4", "qwen": "qwen3_coder", "hermes": "hermes", "mistral": "mistral"}
# Any model may leave out its markers now and then, and this is what remains.
_BARE = "json"


def diagnose(
    guarded: Sequence[Trial], plain: Sequence[Trial] = (), seen: Evidence | None = None, prompt: str = ""
) -> Iterator[str]:
    """`seen` is what the plain trials' steps showed, and `prompt` one that the chat template rendered with tools."""
    mended = _evidence_in(guarded)
    if any(trial.error and lacks_tool_support(trial.error) for trial in plain):
        yield "The server has no tool parser. Start vLLM with --enable-auto-tool-choice --tool-call-parser NAME."
    else:
        # The plain side decides: a profile's strict tools can force a form that even a wrong parser reads.
        yield from _about_the_tool_parser(seen or mended, prompt)
    sides = [mended, *filter(None, [seen])]
    if any(side.thought_aloud for side in sides):
        yield (
            "Reasoning arrives in the text, so the server has no reasoning parser. "
            "Add --reasoning-parser NAME, or on llama.cpp --reasoning-format deepseek."
        )
    elif any(side.only_thought for side in sides):
        yield "Answers arrive as reasoning, so the --reasoning-parser does not suit the model or its template."
    if any(side.cut for side in sides):
        remedy = advice("Raise {max_tokens}.", "Run `streamkit check`, which can raise the limit.")
        yield f"The token limit cut some steps{'' if mended.cut else ' without streamkit'}. {remedy}"
    faults = {fault.kind: fault for trial in guarded if (fault := trial.server_fault)}
    yield from (f"The server refused or failed: {fault}" for fault in faults.values())


def _about_the_tool_parser(seen: Evidence, prompt: str) -> Iterator[str]:
    if not (lost := seen.leaked + seen.swallowed):
        if seen.empty and not seen.parsed:
            yield "Steps end with nothing in them, which is how a wrong --tool-call-parser swallows a call."
        return
    dialect = max(lost, key=lambda name: (name != _BARE, lost[name]))
    # Bare JSON is the model's own form only if the parser read nothing, and the template teaches no other.
    is_wrong = not (seen.parsed or holds_call_marker(prompt)) if dialect == _BARE else lost[dialect] > seen.parsed
    steps = f"{lost[dialect] if is_wrong else lost.total()} of {lost.total() + seen.parsed} steps with calls"
    advice = f"Try --tool-call-parser {_PARSERS.get(dialect, 'NAME')}."
    if not is_wrong:
        yield f"In {steps} the model strayed from the form that the server reads. That is no fault of the tool parser."
    elif seen.swallowed[dialect] > seen.leaked[dialect]:
        yield f"The raw tokens show {dialect} calls that the tool parser swallows, in {steps}. {advice}"
    else:
        yield f"Calls arrive as {dialect} text in {steps}, so the tool parser is the wrong one. {advice}"


def _evidence_in(trials: Sequence[Trial]) -> Evidence:
    evidence = Evidence()
    for trial in trials:
        for step in trial.answers:
            evidence.add_mended(step)
        if (error := trial.error) and error.status == 422:
            evidence.cut += error.kind != "loop"
        elif error and error.kind == "empty":
            has_thought = bool(error.partial and error.partial.reasoning)
            evidence.only_thought += has_thought
            evidence.empty += not has_thought
    return evidence
