"""When a step is asked for again, what is sent, and what of the answer may leave."""

from collections.abc import Iterator

from streamkit.errors import StreamError
from streamkit.events import Event, Extra, Finish, Notice, Reasoning, SecondTry, Text, ToolCall
from streamkit.exchange.attempt import Attempt
from streamkit.exchange.gate import Gate
from streamkit.exchange.setup import Setup
from streamkit.exchange.transcript import Transcript
from streamkit.request import Request


def wish_for(attempt: Attempt, gate: Gate, setup: Setup) -> SecondTry | None:
    """None if the step is good, or if another try could not help or would do harm."""
    if attempt.error:
        is_fresh = not (gate.said.has_output or gate.has_open_calls)
        cause = _cause_in_error(attempt, attempt.error, gate) if is_fresh else ""
    else:
        [finish] = attempt.of_kind(Finish)[-1:]
        if finish.cut_by or finish.at_token_limit or gate.has_open_calls:
            return None
        if wishes := attempt.of_kind(SecondTry):
            return wishes[0]
        cause = "" if attempt.was_ended_by_stage else _cause_in_step(attempt, finish, gate, setup)
    return SecondTry(cause) if cause and setup.judges_steps else None


def _cause_in_error(attempt: Attempt, error: StreamError, gate: Gate) -> str:
    if error.kind == "loop":
        return "The model's reasoning looped, and was cut."
    is_the_servers = error.kind in ("http", "upstream", "incomplete") and error.status >= 500
    # Until something has left, the client's own SDK retries.
    has_begun = gate.output.has_begun and attempt.send.request.is_streamed
    return "The server failed before any answer had left." if is_the_servers and has_begun else ""


def _cause_in_step(attempt: Attempt, finish: Finish, gate: Gate, setup: Setup) -> str:
    request, names = attempt.send.request, {call.name for call in attempt.of_kind(ToolCall)}
    if not (names or gate.said.has_output):
        return "The step ended with no output." if setup.refuses_empty else ""
    if not request.allows_calls or gate.said.has_refused:
        return ""
    if not names and finish.reason == "tool_calls":
        return "The server announced tool calls but sent none."
    is_met = request.named_tool in names if request.named_tool else names or request.tool_choice != "required"
    return "" if is_met else "The step lacks the call that tool_choice asks for."


def request_for(wish: SecondTry, given: Request, said: str, number: int) -> Request:
    if isinstance(seed := given.body.get("seed"), int):  # or the same step would come again
        given = given.replace(seed=seed + number)
    if not wish.message:
        return given
    turns = [{"role": "assistant", "content": said}] * bool(said.strip()) + [{"role": "user", "content": wish.message}]
    return given.replace(messages=[*given.messages, *turns], continue_final_message=None, add_generation_prompt=None)


def has_worked(again: Attempt, wish: SecondTry, gate: Gate, setup: Setup) -> bool:
    if again.error or wish_for(again, gate, setup):
        return False
    if again.of_kind(ToolCall):
        return True
    if not again.follows_output:
        return gate.said.has_output
    # Where the same request was sent, only a call was missing.
    return bool(wish.message and _new_text(again, gate.said.text))


def what_leaves(again: Attempt, first: Transcript) -> Iterator[Event]:
    """Of a good try that was held, in case the first stands. Beside a call, its text would only repeat the first's."""
    said = first.text  # which is not always kept
    text = "" if again.of_kind(ToolCall) and first.has_output else _new_text(again, said)
    for event in again.held:
        if isinstance(event, Notice) or (isinstance(event, Extra) and event.delta):
            yield event
    if text:
        yield Text(text if not said[-1:].strip() or text[0].isspace() else f"\n\n{text}")


def words_in(attempt: Attempt) -> str:
    return "".join(event.text for event in attempt.held if isinstance(event, Text | Reasoning))


def _new_text(again: Attempt, said: str) -> str:
    text = "".join(event.text for event in again.of_kind(Text)).lstrip().removeprefix(said.strip())
    return text if text.strip() else ""
