from functools import partial

import pytest

from streamkit.testing.fuzzing.chooser import shrink


@pytest.fixture(autouse=True)
def brief_shrinking(monkeypatch):
    monkeypatch.setattr("streamkit.testing.checking.shrink", partial(shrink, attempts=40))
