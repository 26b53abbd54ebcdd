"""What a second try sends, whether it has worked, and what of it may leave."""

import hashlib
from collections.abc import Iterator

from streamkit.errors import StreamError
from streamkit.events import Event, Extra, Notice, Reasoning, Text, ToolCall
from streamkit.exchange.attempt import OUTCOME_NOTICES, Attempt
from streamkit.exchange.retry import NewTry
from streamkit.jsontext import dump_bytes
from streamkit.request import Request
from streamkit.stages.duplicates import identity_of
from streamkit.stages.loops import without_loop
from streamkit.stages.past_calls import was_just_answered


def request_for(given: Request, message: str, said: str, number: int) -> Request:
    """`said` is the text that the client has had, and `number` counts the second tries."""
    seed = given.body.get("seed")
    if isinstance(seed, int):  # With the same seed, the same step would come again.
        given = given.replace(seed=seed + number)
    if not message:
        return given
    messages = list(given.messages)
    if said.strip():  # Some templates refuse an empty assistant message.
        messages.append({"role": "assistant", "content": without_loop(said)})
    messages.append({"role": "user", "content": message})
    return given.replace(messages=messages, continue_final_message=None, add_generation_prompt=None)


def drop_answered_calls(again: Attempt, first_calls: tuple[ToolCall, ...]) -> Iterator[Notice]:
    """A model that is asked again after a result may repeat the call, and that must not pay a bill twice.

    A call that the first try had made of its own accord stays.
    """
    request = again.request
    own_accord = {identity_of(call, request.tools) for call in first_calls}
    for call in again.draft.calls:
        if was_just_answered(call, request.as_given.messages) and identity_of(call, request.tools) not in own_accord:
            again.held = [event for event in again.held if event is not call]
            message = (
                "A second try repeated a call that had just been answered, so that call was not delivered. "
                "If it should run twice, ask for it again."
            )
            yield Notice("repeated_call", message, f"{call.name}({call.arguments_json})")
    if again.draft.calls and not (_calls_in(again) or again.error):
        cause = "Asked for the step again, the model only repeated a call that had just been answered."
        again.fail(StreamError(cause, kind="loop", remedy="Tell the model what to do next."))


def has_worked(again: Attempt, move: NewTry, said: str) -> bool:
    if again.error or again.draft.fault:
        return False
    if _calls_in(again):
        return True
    if not said.strip():
        return again.draft.has_output
    # The client has had the first try's text. More words help only if the model was told what was wrong with that text,
    # and they would spoil a structured answer.
    may_add_words = bool(move.message) and again.request.answer_schema is None
    return may_add_words and bool(_new_text(again, said))


def what_leaves(again: Attempt, said: str) -> Iterator[Event]:
    """Of a good try that was held. Beside a call, its text would only repeat what the client has had."""
    for event in again.held:
        if isinstance(event, Notice) or (isinstance(event, Extra) and event.delta):
            yield event
    text = "" if _calls_in(again) and said.strip() else _new_text(again, said)
    needs_a_gap = bool(said[-1:].strip() and text[:1].strip())
    if text:
        yield Text(f"\n\n{text}" if needs_a_gap else text)


def what_is_dropped(first: Attempt, again: Attempt) -> str:
    """The model's words and calls that do not reach the client, for the notice."""
    dropped = [event.text for event in (*first.held, *again.held) if isinstance(event, Text | Reasoning)]
    for event in first.held:
        if isinstance(event, Notice) and event.kind in OUTCOME_NOTICES:
            dropped.append(event.original)
        elif isinstance(event, ToolCall):
            dropped.append(f"{event.name}({event.raw or event.arguments_json})")
    return "".join(dropped)


def digest_of(request: Request) -> bytes:
    return hashlib.sha256(dump_bytes([request.model, request.messages])).digest()


def asking_client_to_resend(error: StreamError | None, cause: str) -> StreamError:
    """A call that has begun to leave cannot be taken back. But clients retry a 502, and that is the second try."""
    return StreamError(
        error.cause if error else cause,
        kind=error.kind if error else "changed_call",
        remedy="Send the request again, and the model will be told what went wrong.",
        status=502,
        original=error.original if error else "",
    )


def _calls_in(attempt: Attempt) -> list[ToolCall]:
    return [event for event in attempt.held if isinstance(event, ToolCall)]


def _new_text(again: Attempt, said: str) -> str:
    text = "".join(event.text for event in again.held if isinstance(event, Text))
    text = text.lstrip()
    rest = text.removeprefix(without_loop(said).strip())
    is_a_repeat = not rest[:1].strip()  # "42" does not begin by repeating "4".
    new = rest if is_a_repeat else text
    return new if new.strip() else ""
