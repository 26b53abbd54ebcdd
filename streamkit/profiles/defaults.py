"""Fills in what a request leaves open."""

from collections.abc import Mapping

from streamkit.jsontext import Json, as_dict
from streamkit.profiles.base import Level, Profile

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


def _thinks(body: Json) -> bool | None:
    switch, effort = as_dict(body.get(_TEMPLATE)).get("enable_thinking"), body.get("reasoning_effort")
    return bool(switch) if switch is not None else effort != "none" if effort else None
