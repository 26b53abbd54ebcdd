"""Where a model is served: its address, its credentials and its API."""

from streamkit.providers.aws import Aws
from streamkit.providers.google import Google
from streamkit.providers.table import PROVIDERS, Provider

__all__ = ["PROVIDERS", "Aws", "Google", "Provider"]
