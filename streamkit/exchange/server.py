"""What has been learnt of one upstream. It outlives the requests."""

import time
from collections.abc import Mapping

from streamkit.jsontext import Json, as_dict, as_list, as_str
from streamkit.profiles import Profile, profile_for
from streamkit.profiles.registry import profile_behind

_MOST_MODELS = 1024
_SECONDS_TO_TRUST = 300
_SECONDS_TO_START = 5


class ServerFacts:
    """All is known by model, since a gateway may have another server behind each."""

    def __init__(self, aliases: Mapping[str, str] | None = None, *, lists_models: bool = False) -> None:
        self._aliases, self._roots = aliases or {}, dict[str, str]()
        self._list_due_at = 0.0 if lists_models else float("inf")
        self._vllm: dict[str, float] = {}
        """The models that vLLM serves, each with the time from which its raw tokens are worth asking for."""

    def profile(self, model: str) -> Profile:
        if model in self._aliases:
            return profile_for(self._aliases[model])
        return profile_behind(model, root) if (root := self._roots.get(model)) else profile_for(model)

    def is_vllm(self, model: str) -> bool:
        return model in self._vllm

    def gives_raw_tokens(self, model: str) -> bool:
        return self._vllm.get(model, float("inf")) <= time.monotonic()

    @property
    def list_is_due(self) -> bool:
        return self._list_due_at <= time.monotonic()

    def heard(self, model: str, *, is_vllm: bool) -> None:
        if not is_vllm:
            self._vllm.pop(model, None)
        elif len(self._vllm) < _MOST_MODELS:
            self._vllm.setdefault(model, 0.0)

    def lacks_raw_tokens(self, model: str) -> None:
        """As behind a gateway that hands on vLLM's answers, but not all of its fields and routes."""
        if model in self._vllm:
            self._vllm[model] = time.monotonic() + _SECONDS_TO_TRUST

    def listed(self, listing: Json, *, has_route: bool = True) -> None:
        """Empty if the server gave none, as when it is still loading its model."""
        self._list_due_at = time.monotonic() + (_SECONDS_TO_START if has_route and not listing else _SECONDS_TO_TRUST)
        if entries := [as_dict(entry) for entry in as_list(listing.get("data"))[:_MOST_MODELS]]:
            self._roots = {as_str(entry.get("id")): as_str(entry.get("root")) for entry in entries}
        for entry in entries:
            if entry.get("owned_by") == "vllm":
                self.heard(as_str(entry.get("id")), is_vllm=True)
