"""What a client finds out about its model before the first request."""

import json

import httpx
import pytest

from streamkit import Agent, Client, profile_for
from streamkit.spending.estimates import tokens_in
from tests.support import sse

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

QWEN, GEMMA = "Qwen/Qwen3.8-27B", "google/gemma-4-31B-it"
LISTING = [
    {"id": "prod", "root": QWEN, "parent": None, "max_model_len": 16384},
    {"id": "other", "root": GEMMA, "parent": None, "max_model_len": 8192},
    {"id": "sql", "root": "/adapters/mistral-distilled", "parent": "prod"},
    {"id": "acme/mistral-style", "root": "/adapters/style", "parent": "prod"},
    {"id": "orphan", "root": "/adapters/qwen", "parent": GEMMA},
]
MODELS = {
    "an adapter is its base model, whatever its folder says": ("sql", QWEN, 16384),
    "or its name": ("acme/mistral-style", QWEN, 16384),
    "a base that is not listed is known by its name": ("orphan", GEMMA, profile_for(GEMMA).context_size),
    "a model with no parent is itself": ("other", GEMMA, 8192),
}


@pytest.mark.parametrize(("name", "base", "size"), MODELS.values(), ids=list(MODELS))
async def test_the_model_behind_a_name(name, base, size):
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json={"data": LISTING}))
    async with Client(f"vllm:{name}", transport=transport) as client:
        assert (await client.profile(), await client.context_size()) == (profile_for(base), size)


class LoadsOnDemand:
    """Ollama and LM Studio in one. Any POST loads the model, with a context of 4,096 tokens."""

    def __init__(self, is_loaded):
        self.is_loaded, self.posted = is_loaded, []

    def __call__(self, request):
        if request.method == "POST":
            self.is_loaded = True
            self.posted.append(json.loads(request.content))
            if self.posted[-1].get("stream"):
                return httpx.Response(200, content=b"".join(sse("Done.")))
            return httpx.Response(200, json={})
        loaded = []
        if self.is_loaded:
            loaded.append({"name": "qwen3.8:latest", "context_length": 4096, "config": {"context_length": 4096}})
        if request.url.path == "/api/ps":
            return httpx.Response(200, json={"models": loaded})
        return httpx.Response(200, json={"models": [{"key": "qwen3.8", "loaded_instances": loaded}]})


@pytest.mark.parametrize("provider", ["ollama", "lmstudio"])
async def test_the_first_request_to_a_model_that_is_not_loaded_fits_its_real_context(provider):
    server = LoadsOnDemand(is_loaded=False)
    history = [{"role": role, "content": "word " * 600} for role in ["user", "assistant"] * 4 + ["user"]]
    async with Client(f"{provider}:qwen3.8", transport=httpx.MockTransport(server)) as client:
        assert (await Agent(client).run(history)).text == "Done."
    assert max(tokens_in(body.get("messages")) for body in server.posted) < 4096


@pytest.mark.parametrize(("name", "is_loaded"), [("ollama:qwen3.8", True), ("ollama:qwen3.8:cloud", False)])
async def test_a_model_that_needs_no_loading_is_sent_nothing(name, is_loaded):
    server = LoadsOnDemand(is_loaded)
    async with Client(name, transport=httpx.MockTransport(server)) as client:
        await client.context_size()
    assert server.posted == []
