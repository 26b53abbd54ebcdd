"""Finding a model's profile by its name."""

import logging
import re
from functools import cache, lru_cache

from streamkit.dialects.reasoning import PLAIN_BLOCKS
from streamkit.profiles import gemma, mistral, others, qwen, smollm
from streamkit.profiles.base import LEVELS, Profile
from streamkit.profiles.history import RULES

ENTRY_POINTS = "streamkit.profiles"

# The last that fits a name wins, so a family comes before its members.
_BUILT_IN = (
    *(others.Gpt(), others.Claude()),
    *(gemma.Gemma(), gemma.Gemma4(), gemma.Gemma4Large(), gemma.Gemma4Small()),
    *(qwen.Qwen(), qwen.QwenThinking(), qwen.Qwen35(), qwen.Qwen35Small(), qwen.Qwen38()),
    *(mistral.Mistral(), mistral.Ministral3(), mistral.MistralSmall32(), mistral.MistralHybrid()),
    *(others.GptOss(), others.Granite(), others.Hunyuan(), others.Gemini(), others.DeepSeek()),
    *(others.DeepSeekHybrid(), others.DeepSeekR1(), others.DeepSeekR1Llama()),
    *(others.MiniMaxM2(), others.Step35(), others.Glm47(), others.Nemotron3()),
    smollm.SmolLM3(),
)
_registered: list[Profile] = []


def register_profile(profile: Profile | type[Profile]) -> None:
    """Use a profile for the models that its `names` fit, in place of any built-in one."""
    _registered.append(_checked(profile))
    _find.cache_clear()


def profile_for(model: str) -> Profile:
    """The profile for a hub id, a quantised copy's name or an Ollama name; or else a neutral one."""
    return _find(model[-256:])


def profile_behind(alias: str, root: str) -> Profile:
    """The profile for a model that is served as `alias`, and was loaded from `root`: a hub id, a folder or nothing."""
    by_alias, by_root = profile_for(alias), profile_for(root)
    # An alias may outlive its model, so the root wins, unless it is a folder whose name only says less.
    return by_alias if isinstance(by_alias, type(by_root)) else by_root


def known_profiles() -> list[Profile]:
    """Every profile, with those that win last."""
    return [*_BUILT_IN, *_from_entry_points(), *_registered]


@lru_cache(maxsize=256)
def _find(model: str) -> Profile:
    # A publisher or a folder may bear another family's name, so the last part has the first say.
    for name in (model.rstrip("/").rpartition("/")[2], model):
        for profile in reversed(known_profiles()):
            if re.search(profile.names, name, re.IGNORECASE):
                return profile
    return Profile()


@cache
def _from_entry_points() -> list[Profile]:
    from importlib.metadata import entry_points

    profiles = []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            profiles.append(_checked(entry.load()))
        except Exception:  # one broken package must not stop every request
            logging.getLogger("streamkit").exception(
                "The profile %s cannot be loaded, and is left out. Mend or remove its package.", entry.value
            )
    return profiles


def _checked(given: Profile | type[Profile]) -> Profile:
    profile = given() if isinstance(given, type) else given
    check_facts(profile)
    if not (isinstance(profile.names, str) and profile.names):
        raise ValueError(
            f"{type(profile).__name__} needs `names`: a regular expression that its models' names contain."
        )
    re.compile(profile.names)
    return profile


def check_facts(profile: Profile) -> None:
    if not isinstance(profile, Profile):
        raise TypeError(f"A profile is an instance of a subclass of streamkit.Profile, not {profile!r}.")
    name = type(profile).__name__
    if unknown := set(profile.history_rules) - RULES.keys():
        raise ValueError(f"{name} has the unknown history rule {min(unknown)!r}. These exist: {', '.join(RULES)}.")
    if unknown := set(profile.plain_reasoning_blocks) - PLAIN_BLOCKS.keys():
        raise ValueError(f"{name} has the unknown block {min(unknown)!r}. These exist: {', '.join(PLAIN_BLOCKS)}.")
    if profile.reasoning_levels and profile.reasoning_levels.keys() != set(LEVELS):
        raise ValueError(f"{name}.reasoning_levels must spell all of {', '.join(LEVELS)}, or be empty.")
