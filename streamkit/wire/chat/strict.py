"""What servers send and strict clients refuse: a role that is null or empty, and an empty list of calls."""

import re

from streamkit.jsontext import Json, as_dict, as_list

# Inside a string these quotes would be escaped, so the model's text never matches.
_REFUSED = re.compile(rb'"(?:role"\s*:\s*(?:null|"")|tool_calls"\s*:\s*\[\s*\])')


def is_strict(payload: bytes) -> bool:
    return _REFUSED.search(payload) is None


def make_strict(completion: Json) -> Json:
    for choice in as_list(completion.get("choices")):
        message = as_dict(as_dict(choice).get("message"))
        if message.get("tool_calls") == []:
            del message["tool_calls"]
    return completion
