"""What an upstream's own Responses and Messages routes can do that a translation cannot."""

import re
import time

from streamkit.jsontext import Json, as_dict, as_list, as_str

NO_SUCH_ROUTE = frozenset({404, 405, 501})

# To translate for the provider whose own API it is would only lose its signatures, stored state and hosted tools.
_VENDORS = {
    "responses": re.compile(r"(?:\A|\.)(?:api\.openai\.com|(?:openai|services\.ai|cognitiveservices)\.azure\.com)\Z"),
    "messages": re.compile(r"(?:\A|\.)(?:api\.anthropic\.com|services\.ai\.azure\.com)\Z"),
}
# What vLLM, llama.cpp and Ollama write in a model's `owned_by`.
_BARE_SERVERS = ("vllm", "llamacpp", "library")
_SECONDS_TO_TRUST = 300
_MOST_MODELS = 1024


def is_vendor(api: str, host: str) -> bool:
    return bool(_VENDORS[api].search(host))


class OwnRoutes:
    """All is known by model, since a gateway may have another server behind each."""

    def __init__(self) -> None:
        self._bare_models: set[str] = set()
        self._missing: set[tuple[str, str]] = set()
        self._trusted_until = 0.0

    @property
    def list_is_due(self) -> bool:
        return self._trusted_until <= time.monotonic()

    def listed(self, listing: Json) -> None:
        """A new list also gives each missing route another chance, since the server may have been replaced."""
        entries = map(as_dict, as_list(listing.get("data"))[:_MOST_MODELS])
        self._bare_models = {as_str(entry.get("id")) for entry in entries if _is_bare(entry)}
        self._missing.clear()
        self._trusted_until = time.monotonic() + _SECONDS_TO_TRUST

    def is_bare(self, model: str) -> bool:
        """Whether its server only runs the model. Such a server drops built-in tools too, and says nothing of it."""
        return model in self._bare_models or f"{model}:latest" in self._bare_models

    def is_missing(self, api: str, model: str) -> bool:
        return (api, model) in self._missing

    def found_missing(self, api: str, model: str) -> None:
        if len(self._missing) < _MOST_MODELS:
            self._missing.add((api, model))


def _is_bare(entry: Json) -> bool:
    # vLLM runs a browser and Python for gpt-oss.
    may_have_tools = "gpt-oss" in as_str(entry.get("root")).lower()
    return entry.get("owned_by") in _BARE_SERVERS and not may_have_tools
