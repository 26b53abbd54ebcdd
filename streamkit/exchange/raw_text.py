"""Asks vLLM for the text of the tokens that the model wrote, before the stages review the step."""

from collections.abc import Generator
from typing import NamedTuple

from streamkit.errors import Refusal
from streamkit.events import Event, Finish, Usage
from streamkit.exchange.attempt import Attempt
from streamkit.exchange.sends import SECONDS_FOR_A_FETCH, Fetch, Send
from streamkit.exchange.server import ServerFacts
from streamkit.exchange.setup import Setup
from streamkit.jsontext import as_list, as_str
from streamkit.request import Request
from streamkit.stages.overruling import MAY_HAVE_LOST_A_SPACE
from streamkit.stages.read_raw_tokens import has_readable_tokens

# A tokenizer with `clean_up_tokenization_spaces` never gives one of these back.
_UNTIDY = (" .", " ,", " ?", " !")
_PROBE = "a . b , c ? d !"


class RawText(NamedTuple):
    text: str | None = None
    is_exact: bool = False


def fetch_raw_text(
    attempt: Attempt, ending: list[Event], setup: Setup, server: ServerFacts
) -> Generator[Fetch, None, RawText]:
    """`ending` holds the response's last events."""
    request, finish = attempt.request, ending[-1]
    if not (setup.raw_tokens and setup.may_send and has_readable_tokens(request) and isinstance(finish, Finish)):
        return RawText()
    ids = _whole_ids(attempt, ending, finish)
    if not ids:
        return RawText()

    fetch = Fetch(Send(_asking(request, tokens=ids), "detokenize", timeout=SECONDS_FOR_A_FETCH), setup.limits)
    yield fetch
    # A gateway may hand on vLLM's answers, but not all of its routes. Any other failure may pass.
    if isinstance(fetch.error, Refusal) and fetch.error.status in (404, 405):
        server.refuses_token_ids.learn(request.model, True)
    text = as_str(fetch.answer.get("prompt"))
    if finish.stop_string:
        text = text.partition(finish.stop_string)[0]
    if not text:
        return RawText()

    if setup.trusts_raw_text or not MAY_HAVE_LOST_A_SPACE.search(text) or text == attempt.written:
        return RawText(text, is_exact=True)
    if any(sign in text for sign in _UNTIDY):
        server.keeps_spaces.learn(request.model, True)
    elif server.keeps_spaces.get(request.model) is None:
        yield from _test_tokenizer(request, setup, server)
    return RawText(text, is_exact=bool(server.keeps_spaces.get(request.model)))


def _whole_ids(attempt: Attempt, ending: list[Event], finish: Finish) -> list[int]:
    if finish.cut_by or finish.at_token_limit or attempt.was_ended_by_stage:
        return []
    ids = attempt.token_ids
    # Older releases of vLLM leave out the ids of what the parser held back.
    if any(isinstance(event, Usage) and event.completion_tokens != len(ids) for event in ending):
        return []
    return ids if finish.stop_string else ids[:-1]  # The last one ends the turn.


def _test_tokenizer(request: Request, setup: Setup, server: ServerFacts) -> Generator[Fetch, None, None]:
    """Learn whether text comes back from its tokens with all its spaces."""
    probe = _asking(request, prompt=_PROBE, add_special_tokens=False)
    there = Fetch(Send(probe, "tokenize", timeout=SECONDS_FOR_A_FETCH, is_aside=True), setup.limits)
    yield there
    if isinstance(there.error, Refusal) and there.error.status in (404, 405):
        server.keeps_spaces.learn(request.model, False)
    tokens = as_list(there.answer.get("tokens"))
    if not tokens:
        return
    probe = _asking(request, tokens=tokens)
    back = Fetch(Send(probe, "detokenize", timeout=SECONDS_FOR_A_FETCH, is_aside=True), setup.limits)
    yield back
    if text := as_str(back.answer.get("prompt")):
        server.keeps_spaces.learn(request.model, _PROBE in text)


def _asking(request: Request, **fields: object) -> Request:
    return Request({"model": request.model, **fields})
