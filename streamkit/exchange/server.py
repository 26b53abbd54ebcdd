"""What has been learnt of one upstream. It outlives the requests."""

import heapq
import threading
import time
from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

from streamkit.fitting import Fit
from streamkit.jsontext import Json, as_dict, as_list, as_str
from streamkit.profiles import Profile, profile_for
from streamkit.profiles.listing import ListedModel, read_listing

T = TypeVar("T")

SECONDS_TO_TRUST = 300
"""The one rule of expiry. A server may be restarted with other flags or weights, so each fact is learnt anew."""
MOST_WAITING = 1000
_MOST_FACTS = 1024
_FIRST_PAUSE = 1.0


class Facts(Generic[T]):
    """One kind of fact, by model. Clients choose the names, so their number is bounded."""

    def __init__(self) -> None:
        self._facts: dict[Hashable, tuple[T, float]] = {}

    def __bool__(self) -> bool:
        return bool(self._facts)

    def get(self, key: Hashable) -> T | None:
        fact, expiry = self._facts.get(key, (None, 0.0))
        return fact if time.monotonic() < expiry else None

    def learn(self, key: Hashable, fact: T) -> None:
        self._facts.pop(key, None)
        self._facts[key] = fact, time.monotonic() + SECONDS_TO_TRUST
        if len(self._facts) > _MOST_FACTS:
            self._facts.pop(next(iter(self._facts.copy())), None)

    def take(self, key: Hashable) -> T | None:
        fact = self.get(key)
        self._facts.pop(key, None)
        return fact


class ServerFacts:
    """Most is known by model, since a gateway may have another server behind each."""

    def __init__(self, aliases: Mapping[str, str] | None = None, *, lists_models: bool = False) -> None:
        self.has_answered = False
        """Whether anything has ever answered at this address. If not, the address is probably wrong."""
        self.marks = Facts[str]()
        """The software whose marks the model's latest answer bore."""
        self.refuses_token_ids = Facts[bool]()
        self.lacks_route = Facts[bool]()
        """By an API's name and the model: whether the server has no route of its own for it."""
        self.keeps_spaces = Facts[bool]()
        """Whether the model's tokenizer gives its text back exactly."""
        self.fits = Facts[tuple[Fit, ...]]()
        """The remedies that have worked."""
        self.owed_messages = Facts[str]()
        """By a digest of the request: what to tell the model when the client sends that request again."""
        self._aliases = aliases or {}
        self._models: dict[str, ListedModel] = {}
        self._owners: dict[str, str] = {}
        self._list_due_at = 0.0 if lists_models else float("inf")
        self._list_pause = _FIRST_PAUSE
        self._told_cures: set[tuple[str, str]] = set()
        self._wake_times: list[float] = []
        self._lock = threading.Lock()

    def profile(self, model: str) -> Profile:
        if model in self._aliases:
            return profile_for(self._aliases[model])
        return self._models[model].profile if model in self._models else profile_for(model)

    def owner(self, model: str) -> str:
        """Whom the server's list names as the model's owner. vLLM, SGLang and llama.cpp name themselves."""
        return self._owners.get(model, "")

    def is_vllm(self, model: str) -> bool:
        """Also behind a gateway that lists the model as its own."""
        return "vllm" in (self.owner(model), self.marks.get(model))

    def gives_token_ids(self, model: str) -> bool:
        return self.is_vllm(model) and not self.refuses_token_ids.get(model)

    @property
    def list_is_due(self) -> bool:
        return self._list_due_at <= time.monotonic()

    def asks_for_list(self) -> None:
        """While one request renews the list, the others go on with the old one."""
        if self._models:
            self._list_due_at = time.monotonic() + self._list_pause

    def listed(self, listing: Json) -> None:
        entries = [as_dict(entry) for entry in as_list(listing.get("data"))[:_MOST_FACTS]]
        self._models = read_listing(entries)
        self._owners = {as_str(entry.get("id")): as_str(entry.get("owned_by")) for entry in entries}
        self._list_due_at = time.monotonic() + SECONDS_TO_TRUST
        self._list_pause = _FIRST_PAUSE

    def gave_no_list(self) -> None:
        """It may be loading, or have refused this client's key. So it is asked again soon, and then less often."""
        self._list_due_at = time.monotonic() + self._list_pause
        self._list_pause = min(2 * self._list_pause, SECONDS_TO_TRUST)

    def cure_is_news(self, model: str, fit: Fit) -> bool:
        """True only the first time, so that the operator is told once."""
        key = model, fit.name
        if key in self._told_cures or len(self._told_cures) >= _MOST_FACTS:
            return False
        self._told_cures.add(key)
        return True

    def may_wait(self, seconds: float, *, has_waited: bool) -> bool:
        """Take a place among the requests that wait. It frees itself, so a client that leaves need not give it back."""
        now = time.monotonic()
        with self._lock:
            while self._wake_times and self._wake_times[0] <= now:
                heapq.heappop(self._wake_times)
            if len(self._wake_times) >= MOST_WAITING and not has_waited:
                return False
            heapq.heappush(self._wake_times, now + seconds)
            return True
