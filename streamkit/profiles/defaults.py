"""Fills in what a request leaves open."""

from collections.abc import Mapping

from streamkit.jsontext import Json, as_dict, as_list
from streamkit.profiles.base import Level, Profile
from streamkit.profiles.history import acceptable

_TEMPLATE = "chat_template_kwargs"


def with_defaults(
    body: Json, profile: Profile, level: Level | None = None, levels: Mapping[str, Json] | None = None
) -> Json:
    """The body's own values win, and whether it has the model think decides which sampling fits."""
    if level or _thinks(body) is None:
        level = level or profile.reasoning or profile.default_reasoning
        spelt = (profile.reasoning_levels if levels is None else levels).get(level or "", {})
        template = as_dict(spelt.get(_TEMPLATE)) | as_dict(body.get(_TEMPLATE))
        body = spelt | body | ({_TEMPLATE: template} if template else {})
    return profile.sampling_for(thinks=bool(_thinks(body))) | body


def for_another_client(body: Json, profile: Profile) -> Json:
    """SDKs send null for what was left open. A history of the wrong shape is the server's to refuse."""
    body = with_defaults({key: value for key, value in body.items() if value is not None}, profile)
    messages = as_list(body.get("messages"))
    if messages and all(isinstance(message, dict) for message in messages):
        body["messages"] = acceptable(messages, profile)
    return body


def _thinks(body: Json) -> bool | None:
    switch, effort = as_dict(body.get(_TEMPLATE)).get("enable_thinking"), body.get("reasoning_effort")
    return bool(switch) if switch is not None else effort != "none" if effort else None
