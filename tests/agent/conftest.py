import pytest

from streamkit import Agent, Client
from streamkit.testing import ScriptedServer


@pytest.fixture
async def agent():
    clients = []

    def make(replies, tools, **options):
        make.server = ScriptedServer(*replies)
        clients.append(Client("m", transport=make.server, retries=0))
        return Agent(clients[-1], tools, **options)

    yield make
    for client in clients:
        await client.aclose()
