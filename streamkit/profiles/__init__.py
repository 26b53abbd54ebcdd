"""What differs between models. The only code that knows a model's name."""

from streamkit.profiles.base import Profile
from streamkit.profiles.gemma import Gemma4
from streamkit.profiles.mistral import MistralSmall32
from streamkit.profiles.qwen import Qwen38
from streamkit.profiles.registry import profile_for, register_profile
from streamkit.profiles.smollm import SmolLM3

__all__ = ["Gemma4", "MistralSmall32", "Profile", "Qwen38", "SmolLM3", "profile_for", "register_profile"]
