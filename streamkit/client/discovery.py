"""Which model a server runs."""

from streamkit.advice import advice
from streamkit.errors import StreamError
from streamkit.profiles import Profile, profile_for
from streamkit.profiles.listing import ListedModel, read_listing
from streamkit.providers.endpoint import Endpoint


async def discover(endpoint: Endpoint, model: str, chosen: Profile | None) -> tuple[str, Profile]:
    """The model's name and profile. The server is asked only for what the caller has left open."""
    provider = endpoint.provider.name
    # Only vLLM says what is behind a name, which may be an alias or an adapter's.
    if model and (chosen or provider != "vllm"):
        return model, chosen or profile_for(model)
    try:
        listed = read_listing(await endpoint.models())
    except StreamError as error:
        if model and _name_will_do(model, error):
            return model, profile_for(model)
        raise
    if not model:
        if len(listed) != 1:
            names = ", ".join(map(repr, listed)) or "none"
            raise ValueError(f"{how_to_name_a_model(provider)} The server offers {names}.")
        [model] = listed
    return model, chosen or listed.get(model, ListedModel(model)).profile


def _name_will_do(model: str, error: StreamError) -> bool:
    """A gateway need not list its models. After any other answer, only a known hub id says enough by itself."""
    if error.status in (403, 404, 405) or error.kind == "malformed":
        return True
    return error.kind == "http" and "/" in model and bool(profile_for(model).names)


def how_to_name_a_model(provider: str) -> str:
    flag = advice("{model}")
    example = f"{flag} {provider}:MODEL" if flag else f"Client('{provider}:MODEL')"
    return f"Name a model, as in {example}."
