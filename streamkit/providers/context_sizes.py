"""Asks a local server how much context it really gives a model, which is often less than the model could take.

Ollama and LM Studio settle that only as they load a model, and then cut a longer prompt without a word. So a model
that is not loaded is loaded here, as the next request would have done anyway.
"""

from contextlib import suppress

from streamkit.errors import StreamError
from streamkit.jsontext import Json
from streamkit.profiles.listing import read_listing
from streamkit.providers.endpoint import Endpoint


async def context_size_on(endpoint: Endpoint, model: str) -> int | None:
    size: object = None
    with suppress(StreamError, LookupError, TypeError):
        match endpoint.provider.name:
            case "vllm":
                size = read_listing(await endpoint.models())[model].context_size
            case "ollama":
                size = await _on_ollama(endpoint, model)
            case "llamacpp":
                size = (await endpoint.get("../props"))["default_generation_settings"]["n_ctx"]
            case "lmstudio":
                size = await _on_lm_studio(endpoint, model)
    return size if isinstance(size, int) and size > 0 else None


async def _on_ollama(endpoint: Endpoint, model: str) -> object:
    async def loaded() -> dict[str, Json]:
        entries = (await endpoint.get("../api/ps"))["models"]
        return {entry["name"].lower().removesuffix(":latest"): entry for entry in entries}

    if model.endswith((":cloud", "-cloud")):  # It runs on Ollama's own machines, and is never loaded here.
        return None
    name = model.lower().removesuffix(":latest")
    models = await loaded()
    if name not in models:
        await endpoint.post("../api/generate", {"model": model, "stream": False})  # With no prompt, it only loads.
        models = await loaded()
    return models[name]["context_length"]


async def _on_lm_studio(endpoint: Endpoint, model: str) -> object:
    async def instances() -> list[Json]:
        entries = (await endpoint.get("../api/v1/models"))["models"]
        return list({entry["key"]: entry for entry in entries}[model]["loaded_instances"])

    loaded = await instances()
    if not loaded:
        # A request, unlike the route that loads, keeps to the user's settings for loading on demand.
        greeting = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        await endpoint.post("chat/completions", greeting)
        loaded = await instances()
    return loaded[0]["config"]["context_length"]
