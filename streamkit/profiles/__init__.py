"""What differs between model families. The only code that knows a model's name."""

import re

from streamkit.profiles.base import Profile
from streamkit.profiles.families import FAMILIES

__all__ = ["Profile", "profile_for"]


def profile_for(model: str) -> Profile:
    """The profile of a model's family, or a neutral one."""
    matches = (family for family in FAMILIES if re.search(family.names, model, re.IGNORECASE))
    return next(matches, Profile())
