"""Which model a server runs."""

from streamkit.errors import StreamError
from streamkit.jsontext import as_str
from streamkit.profiles import Profile, profile_for
from streamkit.profiles.registry import profile_behind
from streamkit.providers.endpoint import Endpoint


async def discover(endpoint: Endpoint, model: str, chosen: Profile | None) -> tuple[str, Profile]:
    """The model's name and profile. The server is asked only for what the caller has left open."""
    provider, by_name = endpoint.provider.name, profile_for(model)
    is_known_hub_id = "/" in model and by_name.names
    if model and (chosen or is_known_hub_id or provider != "vllm"):
        return model, chosen or by_name
    try:
        roots = {entry["id"]: as_str(entry.get("root")) for entry in await endpoint.models()}
    except StreamError as error:
        if model and (error.status in (403, 404, 405) or error.kind == "malformed"):
            return model, by_name  # a server need not list its models
        raise
    if not model and len(roots) != 1:
        names = ", ".join(map(repr, roots)) or "none"
        raise ValueError(f"Name a model, as in Client('{provider}:MODEL'). The server offers {names}.")
    model = model or next(iter(roots))
    return model, chosen or profile_behind(model, roots.get(model, ""))
