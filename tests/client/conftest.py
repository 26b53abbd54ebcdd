import pytest

import streamkit
from streamkit.testing import ScriptedServer


@pytest.fixture
def client():
    """Makes sync clients, each with its scripted server as `.server`."""
    made = []

    def make(name, *replies, **options):
        server = ScriptedServer(*(replies or ["Hi."]), models=options.pop("models", {"scripted": "scripted"}))
        made.append(streamkit.SyncClient(name, transport=server, **options))
        made[-1].server = server
        return made[-1]

    yield make
    for each in made:
        each.close()
