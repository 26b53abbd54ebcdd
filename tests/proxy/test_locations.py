"""What the proxy's clients are told of the upstream's `Location`."""

import pytest
from yarl import URL

from streamkit.proxy.upstream import Upstream

BASE = "http://gpu:8000/api/v1?key=secret"
FILE = "https://files.example/a?sig=%2F"
RULES = {
    # rule: the base URL, the upstream's Location, whether a POST would be sent again, the client's Location
    "the base becomes /v1": (BASE, "http://gpu:8000/api/v1/chat/completions", True, "/v1/chat/completions"),
    "so it does in a path": (BASE, "/api/v1/files/a%20b?page=2", False, "/v1/files/a%20b?page=2"),
    "a relative path is resolved": (BASE, "../completions", True, "/v1/chat/completions"),
    "the base URL's own query stays secret": (BASE, "/api/v1/models?key=secret&a=1", False, "/v1/models?a=1"),
    "with no base, the path stays": ("http://gpu:8000", "http://gpu:8000/v1/models", False, "/v1/models"),
    "a path never becomes a host": ("http://gpu:8000", "http://gpu:8000//files.example/a", False, None),
    "the rest of the upstream is out of reach": (BASE, "/login", False, None),
    "so is a path that only begins like the base": (BASE, "/api/v10/models", False, None),
    "a request is not sent again elsewhere": (BASE, "https://gpu/api/v1/chat/completions", True, None),
    "a download elsewhere stays": (BASE, FILE, False, FILE),
    "what is no URL is left out": (BASE, "http://gpu:port/", False, None),
}


@pytest.mark.parametrize(("base", "given", "repeats_post", "told"), RULES.values(), ids=list(RULES))
def test_location(base, given, repeats_post, told):
    asked = URL("http://gpu:8000/api/v1/chat/completions/")
    assert Upstream(base, None).location_for(given, asked, repeats_post=repeats_post) == told
