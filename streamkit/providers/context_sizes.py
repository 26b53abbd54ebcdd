"""Asks a local server how much context it really gives a model, which is often less than the model could take."""

from contextlib import suppress

from streamkit.errors import StreamError
from streamkit.providers.endpoint import Endpoint


async def context_size_on(endpoint: Endpoint, model: str) -> int | None:
    size = None
    with suppress(StreamError, LookupError, TypeError):
        match endpoint.provider.name:
            case "vllm":
                size = {entry["id"]: entry for entry in await endpoint.models()}[model]["max_model_len"]
            case "ollama":  # known only while the model is loaded
                loaded = (await endpoint.get("../api/ps"))["models"]
                entries = {entry["name"].removesuffix(":latest"): entry for entry in loaded}
                size = entries[model.removesuffix(":latest")]["context_length"]
            case "llamacpp":
                size = (await endpoint.get("../props"))["default_generation_settings"]["n_ctx"]
            case "lmstudio":
                entries = {entry["key"]: entry for entry in (await endpoint.get("../api/v1/models"))["models"]}
                size = entries[model]["loaded_instances"][0]["config"]["context_length"]
    return size if isinstance(size, int) and size > 0 else None
