import os
import re

import pytest

BACKENDS = {"asyncio": "asyncio", "uvloop": ("asyncio", {"use_uvloop": True}), "trio": "trio"}


@pytest.fixture(params=BACKENDS.values(), ids=list(BACKENDS))
def anyio_backend(request):
    return request.param


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No test may see a developer's proxy, keys or settings, or ask a metadata service for credentials."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    for name in [
        name for name in os.environ if re.match(r"(AWS|GOOGLE|STREAMKIT|ANTHROPIC)_|.*_API_(KEY|TOKEN)$", name)
    ]:
        monkeypatch.delenv(name)
    for name in ("XDG_CONFIG_HOME", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
