import pytest

BACKENDS = {"asyncio": "asyncio", "uvloop": ("asyncio", {"use_uvloop": True}), "trio": "trio"}


@pytest.fixture(params=BACKENDS.values(), ids=list(BACKENDS))
def anyio_backend(request):
    return request.param


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """A developer's proxy must not see the tests' loopback requests."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
