"""When the server's own Responses or Messages route gets a request unchanged, in place of its translation."""

import re

from streamkit.errors import Refusal, StreamError
from streamkit.exchange.server import ServerFacts
from streamkit.profiles.others import GptOss
from streamkit.wire.translation.reports import is_overflow
from streamkit.wire.translation.requests import NeedsBuiltInTool
from streamkit.wire.translation.translated import Translated

NO_SUCH_ROUTE = frozenset({404, 405, 501})

_BAD_REQUEST = (400, 422)
# To translate for the provider whose own API it is would only lose its signatures, stored state and hosted tools.
_VENDORS = {
    "responses": re.compile(r"(?:\A|\.)(?:api\.openai\.com|(?:openai|services\.ai|cognitiveservices)\.azure\.com)\Z"),
    "messages": re.compile(r"(?:\A|\.)(?:api\.anthropic\.com|services\.ai\.azure\.com)\Z"),
}
# What vLLM, SGLang, llama.cpp and Ollama write in a model's `owned_by`.
_BARE_SERVERS = ("vllm", "sglang", "llamacpp", "library")


def is_vendor(api: str, host: str) -> bool:
    return bool(_VENDORS[api].search(host))


def may_do_more(request: Translated, server: ServerFacts, *, can_store: bool) -> bool:
    """Whether the server's own route may keep something that the translation would lose."""
    is_bare = _is_bare(server, request.model)
    if request.error:
        return not (is_bare and isinstance(request.error, NeedsBuiltInTool))
    if server.lacks_route.get((request.api.name, request.model)):
        return False
    if request.api.name == "responses" and request.body.get("store") is not False and not can_store:
        return True  # a later request may refer to this one
    return not is_bare or bool(request.body.get("top_logprobs"))


def own_answer_stands(request: Translated, server: ServerFacts, status: int) -> bool:
    """If it does not, the translation answers."""
    if status in NO_SUCH_ROUTE:
        if not request.error:  # otherwise it may be a stored response that is missing, and not the route
            server.lacks_route.learn((request.api.name, request.model), True)
        return False
    if status in _BAD_REQUEST:
        # The translation can do without what the server has refused, or says better than a bare server what is wrong.
        return not (request.notices or _is_bare(server, request.model))
    return True


def translation_stands(request: Translated, server: ServerFacts, error: StreamError | None) -> bool:
    """If it does not, the server's own route answers. `error` is how the chat request has ended."""
    if not isinstance(error, Refusal):
        return True
    if error.http_status in NO_SUCH_ROUTE:
        # Some providers speak only Messages. An unknown model gets a 404 too, but one that says so.
        return "model" in error.original.lower()
    can_be_truncated = request.body.get("truncation") == "auto" and server.owner(request.model) == "vllm"
    return not (can_be_truncated and is_overflow(error))


def _is_bare(server: ServerFacts, model: str) -> bool:
    """Whether the server only runs the model. Such a one drops built-in tools too, and says nothing of it."""
    owner = server.owner(model) or server.owner(f"{model}:latest")
    may_have_tools = isinstance(server.profile(model), GptOss)  # vLLM and SGLang can run its browser and Python
    return owner in _BARE_SERVERS and not may_have_tools
