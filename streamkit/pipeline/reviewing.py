"""Between a step's last events, which stages feed on, and the `Draft` that they review."""

from dataclasses import replace

from streamkit.errors import Failure
from streamkit.events import Event, Finish, Notice, SecondTry, Text, ToolCall, Usage
from streamkit.pipeline.draft import Draft, Fault


def with_events(draft: Draft, events: list[Event]) -> Draft:
    """`draft` with the text, calls, notices and ending of `events`, which end in `Finish` or `Failure`."""
    sound, faulty = _split_at_objection(events)
    last = events[-1]
    return draft.replace(
        held=joined_text(sound),
        faulty_text=joined_text(faulty),
        calls=tuple(event for event in events if isinstance(event, ToolCall)),
        notices=tuple(event for event in sound if isinstance(event, Notice)),
        finish=last if isinstance(last, Finish) else draft.finish,
        fault=_fault_in(events, named=draft.fault),
    )


def events_after_review(events: list[Event], before: Draft, after: Draft) -> list[Event]:
    """`events` with the changes that a review has made to their draft."""
    if after.said != before.said:
        raise ValueError("A review cannot change `said`, since that text has left. Change `held`, or use `feed`.")
    sound, faulty = _split_at_objection(events)
    kept = [event for event in sound if not isinstance(event, ToolCall | Notice | Usage | Finish)]
    if after.held != before.held:
        kept = [event for event in kept if not isinstance(event, Text)]
        if after.held:
            kept.append(Text(after.held))
    kept += after.notices
    if after.fault and after.faulty_text == before.faulty_text:
        kept += (event for event in faulty if isinstance(event, SecondTry | Text | Notice))
    elif after.fault:
        kept += (SecondTry(after.fault.cause, after.fault.message), Text(after.faulty_text))
    kept += after.calls
    kept += (event for event in events if isinstance(event, Usage))
    if after.fault and after.fault.error:
        return [*kept, Failure(after.fault.error)]
    return [*kept, after.finish]


def _fault_in(events: list[Event], named: Fault | None) -> Fault | None:
    """`named` is the fault that an earlier review has named. Only a later failure takes its place."""
    last = events[-1]
    if isinstance(last, Failure):
        # A later stage may give the same failure in other words, as one that redacts does.
        is_the_same = named and named.error and named.error.kind == last.error.kind
        return replace(named, error=last.error) if named and is_the_same else Fault.of(last.error)
    objections = (Fault(event.cause, event.message) for event in events if isinstance(event, SecondTry))
    return named or next(objections, None)


def _split_at_objection(events: list[Event]) -> tuple[list[Event], list[Event]]:
    for place, event in enumerate(events):
        if isinstance(event, SecondTry):
            return events[:place], events[place:]
    return events, []


def joined_text(events: list[Event]) -> str:
    return "".join(event.text for event in events if isinstance(event, Text))
