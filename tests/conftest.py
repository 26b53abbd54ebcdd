import gc
import os
import re

import pytest

OWN_SETTING = re.compile(r"(AWS|GOOGLE|STREAMKIT|ANTHROPIC|SSL_CERT)_|.*_API_(KEY|TOKEN)$")
BACKENDS = {"asyncio": "asyncio", "uvloop": ("asyncio", {"use_uvloop": True}), "trio": "trio"}


def pytest_configure():
    gc.set_threshold(50_000)


def pytest_collection_finish():
    """The SDKs' classes are so many that the collector would spend much of the run looking at them."""
    gc.freeze()


@pytest.fixture(params=BACKENDS.values(), ids=list(BACKENDS))
def anyio_backend(request):
    return request.param


@pytest.fixture(autouse=True)
def patient_saving(monkeypatch):
    """Tests read a saved file as soon as its response has ended, and a busy machine must not make them miss it."""
    monkeypatch.setattr("streamkit.observing.archive._SECONDS_TO_WAIT", 30)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No test may see a developer's proxy, certificates, keys or settings, or ask a metadata service."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    for name in filter(OWN_SETTING.match, list(os.environ)):
        monkeypatch.delenv(name)
    for name in ("XDG_CONFIG_HOME", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
