"""`count_tokens` for a server that has no such route."""

from streamkit.jsontext import Json, dump_bytes
from streamkit.wire.messages.reader import read

# Prose has about four, but an agent that believes a low count overflows the context.
_BYTES_A_TOKEN = 3.5
_TOKENS_A_MESSAGE = 5
_TOKENS_AN_ATTACHMENT = 1600


def estimate_tokens(body: Json) -> int:
    """Roughly the tokens in a request's prompt, without a tokenizer. Raises what `MESSAGES.read` raises."""
    chat, _ = read(body)
    written: list[object] = list(chat.get("tools", ()))
    attachments = 0
    for message in chat["messages"]:
        content = message["content"]
        parts = content if isinstance(content, list) else [{"text": content}]
        attachments += sum("text" not in part for part in parts)
        written += [part.get("text") for part in parts]
        written += [message.get("reasoning"), *(call["function"] for call in message.get("tool_calls", ()))]
    size = sum(len(dump_bytes(value)) for value in written if value)
    return (
        round(size / _BYTES_A_TOKEN) + _TOKENS_A_MESSAGE * len(chat["messages"]) + _TOKENS_AN_ATTACHMENT * attachments
    )
