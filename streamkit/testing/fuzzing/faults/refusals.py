"""Requests that a server refuses, in the words of vLLM, llama.cpp and chat templates."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from streamkit.jsontext import Json, as_list
from streamkit.testing.fuzzing.faults.first_tries import STAGES, first_try
from streamkit.testing.fuzzing.faults.kinds import as_text, dialogue_kind, message, some_form
from streamkit.testing.fuzzing.scenario import Dialogue, Expected
from streamkit.testing.fuzzing.truth import Author
from streamkit.testing.fuzzing.upstream import SERVERS_OWN_ERROR, Answer, Plan, Rule

_CONTEXT = 4096
_IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


class _Quirk(NamedTuple):
    """A rule of the server's, and a request that runs into it."""

    rule: Rule
    messages: Callable[[str], list[Json]] = lambda words: [message("user", words)]
    """A piece of history that holds the client's words."""
    fields: Json | None = None


def _roles(request: Json) -> list[str]:
    return [each["role"] for each in request["messages"]]


def _has_image(request: Json) -> bool:
    return any(part["type"] == "image_url" for each in request["messages"] for part in as_list(each.get("content")))


def _takes_no_turns(request: Json) -> bool:
    roles = [role for role in _roles(request) if role != "system"]
    return roles[0] != "user" or any(earlier == later for earlier, later in pairwise(roles))


def _has_null_content(request: Json) -> bool:
    return any(each.get("content") is None for each in request["messages"])


_QUIRKS = (
    _Quirk(
        Rule(
            lambda request: request.get("max_tokens", 0) > _CONTEXT,
            f"max_tokens=32000 cannot be greater than max_model_len={_CONTEXT}",
        ),
        fields={"max_tokens": 32000},
    ),
    _Quirk(
        Rule(lambda request: "developer" in _roles(request), "Unexpected message role."),
        lambda words: [message("developer", words)],
    ),
    _Quirk(
        Rule(lambda request: "system" in _roles(request)[1:], "System message must be at the beginning."),
        lambda words: [message("user", "Hi."), message("system", words)],
    ),
    _Quirk(
        Rule(lambda request: "system" in _roles(request), "System role not supported"),
        lambda words: [message("system", words)],
    ),
    _Quirk(
        Rule(_takes_no_turns, "Conversation roles must alternate user/assistant/user/assistant/..."),
    ),
    _Quirk(
        Rule(_has_image, "image input is not supported - hint: provide the mmproj", status=500),
        lambda words: [{"role": "user", "content": [{"type": "text", "text": words}, _IMAGE]}],
    ),
    _Quirk(
        Rule(_has_null_content, "invalid message content type: <nil>"),
        lambda words: [message("user", words), {"role": "assistant", "content": None}],
    ),
    _Quirk(
        Rule(
            lambda request: "tools" in request,
            '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
        ),
    ),
)

_FINAL = (
    Rule(bool, "Incorrect API key provided.", status=401),
    Rule(bool, "The model does not exist.", status=404),
    Rule(bool, "This model's maximum context length is 4096 tokens. However, your request has 9000 input tokens."),
    # The wording has a remedy, but the request does not hold its cause.
    Rule(bool, "Unexpected message role."),
)


def with_quirks(author: Author, dialogue: Dialogue) -> Dialogue:
    """The same dialogue, with a server that first refuses its request for up to three reasons."""
    quirks = author.chooser.some(lambda: author.chooser.pick(_QUIRKS), 3, least=1)
    request, words = dict(dialogue.request), [f"Mind rule {number}." for number in range(len(quirks))]
    request["messages"] = []
    for quirk, own_words in zip(quirks, words, strict=True):
        request["messages"] += quirk.messages(own_words)
        request |= quirk.fields or {}
    request["messages"].append(message("user", "Go."))
    plan = replace(dialogue.plan, rules=[quirk.rule for quirk in quirks])
    return replace(dialogue, plan=plan, request=request, must_read=[*words, "Go."])


def _calling(author: Author) -> tuple[Answer, Expected]:
    """In the text, since the server may have no tool parser."""
    calls = author.calls()
    return Answer(as_text(some_form(author, calls).write(calls))), Expected(calls=calls)


@dialogue_kind("refusal with a remedy", "mending", *STAGES)
def _(author: Author) -> Dialogue:
    if author.chooser.flip():
        answer, expected = _calling(author)
    else:
        text = author.prose()
        answer, expected = Answer(as_text(text)), Expected(text=text, untouched=True)
    plan = Plan(answers=[answer], software=author.chooser.pick(("unknown", "vllm")))
    return with_quirks(author, Dialogue(plan=plan, expected=expected))


@dialogue_kind("refusal, and then a second try", "mending", *STAGES)
def _(author: Author) -> Dialogue:
    first, (second, expected) = first_try(author), _calling(author)
    dialogue = Dialogue(
        plan=Plan(answers=[first.answer, second]),
        request=first.request,
        expected=replace(expected, text=first.said, reasoning=None),
        generations=2,
        needs_a_stream=first.answer.finish is None,
    )
    return with_quirks(author, dialogue)


@dialogue_kind("refusal with no remedy", "errors")
def _(author: Author) -> Dialogue:
    rule = author.chooser.pick(_FINAL)
    plan = Plan(
        answers=[Answer(as_text(author.prose()))], rules=[rule], software=author.chooser.pick(("unknown", "vllm"))
    )
    return Dialogue(plan=plan, expected=Expected(error=SERVERS_OWN_ERROR), generations=0, status=rule.status)
