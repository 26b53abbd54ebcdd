"""The keyword arguments of the clients and the agent, as type checkers see them, and those that are refused."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypedDict

from streamkit.jsontext import as_dict
from streamkit.privacy import names_a_credential
from streamkit.profiles.base import Level
from streamkit.spending.ledger import Entry

_Object = Mapping[str, object]

# Other SDKs take these for the address, which may hold a password or a key.
_ADDRESSES = ("base_url", "api_base", "extra_query", "default_query")


class Fields(TypedDict, total=False):
    """The request's fields that OpenAI's API and the local servers have. None leaves a default out.

    Any other is sent too. To get it past a type checker, unpack it from a `dict[str, Any]`.
    """

    reasoning: Level | None
    on_entry: Callable[[Entry], object] | None
    """Called with each request's ledger entry. It is not sent."""

    tools: Sequence[_Object] | None
    tool_choice: str | _Object | None
    parallel_tool_calls: bool | None
    response_format: _Object | None
    max_tokens: int | None
    max_completion_tokens: int | None
    stop: str | Sequence[str] | None
    n: int | None
    seed: int | None
    temperature: float | None
    top_p: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    logit_bias: Mapping[str, float] | None
    logprobs: bool | None
    top_logprobs: int | None
    reasoning_effort: str | None
    verbosity: str | None
    stream_options: _Object | None
    metadata: _Object | None
    prompt_cache_key: str | None
    service_tier: str | None
    store: bool | None
    user: str | None

    top_k: int | None
    min_p: float | None
    min_tokens: int | None
    repetition_penalty: float | None
    chat_template_kwargs: _Object | None
    structured_outputs: _Object | None
    skip_special_tokens: bool | None
    ignore_eos: bool | None
    thinking: _Object | None


def credentials_in(fields: Mapping[str, object]) -> list[str]:
    """The names of the fields that are, or hold, what other SDKs take as a credential."""
    names = [name for name in fields if names_a_credential(name) or name in _ADDRESSES]
    if any(map(names_a_credential, as_dict(fields.get("extra_body")))):
        names.append("extra_body")
    return names


def refuse_credentials(fields: Mapping[str, object]) -> None:
    """A field goes into the request's body and into a saved run, and a credential belongs in neither."""
    if names := credentials_in(fields):
        raise TypeError(
            f"`{names[0]}` would be sent in the request's body, which is no place for a credential. Give the key as "
            "Client(api_key=...), the address as Client(base_url=...), and other headers through Client(transport=...)."
        )
