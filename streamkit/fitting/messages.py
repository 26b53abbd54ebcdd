"""Changes to a request's messages. Those that profiles make too are in `profiles.turns` and `profiles.calls`."""

from collections.abc import Callable, Iterable, Iterator

from streamkit.jsontext import Json, as_dict, as_list, as_str
from streamkit.profiles import turns
from streamkit.request import Request

Rewrite = Callable[[list[Json]], Iterable[Json]]


def has_history(request: Request) -> bool:
    """A history of the wrong shape is the server's to refuse."""
    messages = as_list(request.body.get("messages"))
    return bool(messages) and all(isinstance(message, dict) for message in messages)


def rewriting(*rewrites: Rewrite) -> Callable[[Request], Request]:
    """The change that puts a request's history through each of `rewrites` in turn."""

    def change(request: Request) -> Request:
        if not has_history(request):
            return request
        messages = request.messages
        for rewrite in rewrites:
            messages = list(rewrite(messages))
        return request.replace(messages=messages)

    return change


def has_developer_role(request: Request) -> bool:
    return any(message.get("role") == "developer" for message in request.messages)


def no_null_content(messages: list[Json]) -> Iterator[Json]:
    for message in messages:
        is_null = message.get("content") is None and not message.get("tool_calls")
        yield message | {"content": ""} if is_null else message


def no_null_beside_calls(messages: list[Json]) -> Iterator[Json]:
    """Most servers take that null, so it is changed only for one that has refused it."""
    for message in messages:
        yield message | {"content": ""} if message.get("content") is None else message


def no_empty_answer(messages: list[Json]) -> Iterable[Json]:
    """The user messages on either side of one are joined."""
    kept = turns.no_empty_answer(messages)
    return messages if len(kept) == len(messages) else turns.no_two_user_messages(kept)


def no_text_parts(messages: list[Json]) -> Iterator[Json]:
    for message in messages:
        content = message.get("content")
        if isinstance(content, list) and all(as_dict(part).get("type") == "text" for part in content):
            yield message | {"content": "\n".join(as_str(part.get("text")) for part in content)}
        else:
            yield message
