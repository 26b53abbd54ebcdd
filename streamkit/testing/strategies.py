"""Hypothesis strategies for damaged streams whose right outcome is known."""

import re
from collections.abc import Sequence

from streamkit.arguments.validation import validator_for
from streamkit.extras import needs_extra
from streamkit.jsontext import Json, dump
from streamkit.pipeline.stage import StageLike
from streamkit.stages import whole_pipeline
from streamkit.testing.checking import LawBroken
from streamkit.testing.fuzzing.chooser import Chooser
from streamkit.testing.fuzzing.faults import FAULTS, scenario, single_responses
from streamkit.testing.fuzzing.laws import Leeway, judge
from streamkit.testing.fuzzing.scenario import Scenario
from streamkit.testing.fuzzing.truth import TOOLS, Author

with needs_extra("fuzz"):
    from hypothesis import strategies as st

__all__ = ["check_scenario", "scenarios"]


def scenarios(
    faults: Sequence[str] = tuple(single_responses()), *, tools: Sequence[Json] | None = None, words: Sequence[str] = ()
) -> st.SearchStrategy[Scenario]:
    """Streams with one of `faults`, whose calls are drawn from `tools`: definitions as a request has them."""
    if unknown := set(faults) - FAULTS.keys():
        raise ValueError(f"There is no fault {min(unknown)!r}. These are known: {', '.join(FAULTS)}.")
    schemas = [
        tool["function"].get("parameters") or {"type": "object", "properties": {}, "required": []}
        for tool in tools or ()
    ]
    arguments = {dump(schema): _arguments(schema) for schema in schemas}

    @st.composite
    def drawn(draw: st.DrawFn) -> Scenario:
        chooser = Chooser(lambda count: draw(st.integers(0, count - 1)))
        from_schema = (lambda schema: draw(arguments[dump(schema)])) if tools else None
        return scenario(Author(chooser, tools or TOOLS, words, from_schema), faults)

    return drawn()


def check_scenario(
    subject: StageLike,
    scenario: Scenario,
    *,
    words: Sequence[str] = (),
    changes: Sequence[str] = (),
    skip: Sequence[str] = (),
) -> None:
    """`check_laws` for one drawn scenario."""
    if breach := judge(scenario, whole_pipeline(subject), Leeway(skip, changes, words)).breach:
        raise LawBroken(scenario, breach)


def _arguments(schema: Json) -> st.SearchStrategy[Json]:
    with needs_extra("fuzz"):
        from hypothesis_jsonschema import from_schema
    if (validator := validator_for(schema)) is None:
        raise ValueError("A tool's schema is invalid or refers outside itself, so no call can be drawn from it.")
    # The library does not know every keyword, `prefixItems` among them, so what it draws is validated.
    closed = {"additionalProperties": False} | schema | {"type": "object"}
    return from_schema(closed).filter(validator.is_valid).filter(_has_one_reading)  # type: ignore[return-value]


def _has_one_reading(arguments: object) -> bool:
    """JSON writes a backspace and a form feed as TeX begins `\\beta` and `\\frac`, and streamkit may read them so."""
    escapes = re.findall(r"\\(.)", dump(arguments))
    return "b" not in escapes and "f" not in escapes
