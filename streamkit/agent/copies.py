"""Each resume of a saved run makes a copy with the same waiting calls. Only one copy may run each of them."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from hashlib import sha256

from streamkit.agent.state import State
from streamkit.agent.threads import call_aside
from streamkit.jsontext import canonical

Claim = Callable[[str], object]
"""Sync or async. Its result is true only the first time that it is given a key."""

_MOST_KEYS = 100_000
_keys: OrderedDict[str, None] = OrderedDict()
_lock = threading.Lock()


async def claim_next_call(state: State, claim: Claim | None) -> None:
    """Raises `RuntimeError` if another copy of the run has begun its first waiting call."""
    call = state.waiting[0]
    identity = canonical([state.id, len(state.results), call.id, call.name, call.arguments])
    key = sha256(identity.encode()).hexdigest()[:32]
    is_first = await call_aside(partial(claim, key), bool) if claim else _claim_in_this_process(key)
    if not is_first:
        raise RuntimeError(
            f"Another copy of this saved run has already called {call.name!r}, so it was not called again. "
            "Go on with that copy, or with what it saved."
        )


def _claim_in_this_process(key: str) -> bool:
    with _lock:
        if key in _keys:
            return False
        _keys[key] = None
        if len(_keys) > _MOST_KEYS:
            _keys.popitem(last=False)
    return True
