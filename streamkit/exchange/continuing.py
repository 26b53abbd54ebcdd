"""Has the model go on from where its answer broke off."""

from streamkit.dialects.reasoning import BLOCKS
from streamkit.errors import StreamError, malformed
from streamkit.events import Event, Reasoning, Text
from streamkit.request import Request, text_of

CONTINUING_SERVERS = ("vllm", "sglang", "llamacpp")
"""Others may begin a new answer, and nothing in their response would show it."""

# A grammar would start again at its root, and `echo` would bring the prompt.
_CANNOT_CONTINUE = ("structured_outputs", "grammar", "json_schema", "regex", "ebnf", "echo", "audio")
_CHARACTERS_PER_TOKEN = 4
_REASONING_OPENERS = tuple(opener for block in BLOCKS if not block.glued for opener in block.openers)


def continuation_of(request: Request, written: str) -> Request | None:
    """The request that continues `written`, or None if the server could not be trusted to."""
    body, messages = request.body, request.messages
    has_grammar = request.answer_schema is not None or request.tool_choice == "required"
    if has_grammar or any(body[name] for name in body if name in _CANNOT_CONTINUE or name.startswith("guided_")):
        return None
    # Some templates trim a message and some do not. Without white space at the end, both give the same prompt.
    prefill = written.rstrip()
    if messages and messages[-1].get("role") == "assistant":
        if not body.get("continue_final_message"):
            return None
        messages, prefill = messages[:-1], text_of(messages[-1]) + prefill
    return request.replace(
        messages=[*messages, {"role": "assistant", "content": prefill}],
        continue_final_message=True,
        add_generation_prompt=False,
        **_limit_that_is_left(request, written),
    )


def _limit_that_is_left(request: Request, written: str) -> dict[str, int]:
    """A response that broke off has no usage, so its tokens are estimated."""
    if request.max_tokens is None:
        return {}
    left = max(request.max_tokens - len(written) // _CHARACTERS_PER_TOKEN, 1)
    return {name: left for name in ("max_tokens", "max_completion_tokens") if request.body.get(name)}


class Seam:
    """Takes from the start of a continuation what the stages have had already."""

    def __init__(self, written: str, *, may_echo: bool) -> None:
        """Some builds of llama.cpp `may_echo` the text that they go on from."""
        self._echo = written.strip() if may_echo else ""
        self._space = written[len(written.rstrip()) :]
        self._openers = _REASONING_OPENERS
        self._held = ""
        self._has_text = False

    def joined(self, events: list[Event]) -> list[Event]:
        kept: list[Event] = []
        for event in events:
            if isinstance(event, Reasoning) and event.text.strip() and not self._has_text:
                raise _began_anew(event.text)
            if not isinstance(event, Text):
                kept.append(event)
            elif text := self._new_part(event.text):
                self._has_text = True
                kept.append(event.replace(text=text))
        return kept

    def rest(self) -> list[Event]:
        """What was held because it began like an echo or a thought, when the continuation has ended."""
        self._echo, self._openers = "", ()
        return self.joined([Text("")])

    def _new_part(self, text: str) -> str:
        text, self._held = self._held + text, ""
        if self._echo:
            words = text.lstrip()
            if len(words) < len(self._echo) and self._echo.startswith(words):
                self._held = text
                return ""
            if words.startswith(self._echo):
                text = words.removeprefix(self._echo)
            self._echo = ""
        if self._openers:
            words = text.lstrip()
            if words.startswith(self._openers):
                raise _began_anew(text)
            if any(opener.startswith(words) for opener in self._openers):
                self._held = text
                return ""
            self._openers = ()
        same = 0
        while same < min(len(text), len(self._space)) and text[same] == self._space[same]:
            same += 1
        self._space = self._space[same:] if same == len(text) else ""
        return text[same:]


def _began_anew(text: str) -> StreamError:
    """A model reasons before it answers, so reasoning shows that the server has not gone on from the text."""
    return malformed("the server began a new answer where it should have continued one", text)
