import logging
from pathlib import Path

import pytest

from benchmarks.litellm_peer import litellm_peer


def pytest_addoption(parser):
    parser.addoption("--litellm", type=Path, metavar="PATH", help="the litellm command, from an environment of its own")
    parser.addoption("--laps", type=int, default=1, help="how many times all the contenders take their turn")


def pytest_generate_tests(metafunc):
    if "lap" in metafunc.fixturenames:
        metafunc.parametrize("lap", range(metafunc.config.getoption("laps")), scope="session")


@pytest.fixture(scope="session")
def litellm(request):
    if not (path := request.config.getoption("litellm")):
        pytest.skip("needs --litellm")
    with litellm_peer(path) as ask:
        yield ask


@pytest.fixture(autouse=True)
def no_logging():
    """pytest's handlers would be timed with each notice."""
    logging.disable()
    yield
    logging.disable(logging.NOTSET)
