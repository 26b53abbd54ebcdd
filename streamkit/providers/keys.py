"""API keys: from the environment, or else from the system keyring."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from streamkit.extras import MissingExtra, needs_extra
from streamkit.providers.table import PROVIDERS, Provider

SERVICE = "streamkit"


class NoKeyring(Exception):
    pass


class FoundKey(NamedTuple):
    value: str
    source: str

    def __repr__(self) -> str:
        return masked(self.value)


def masked(key: str) -> str:
    return f"…{key[-4:]}" if len(key) >= 16 else "…"


def without_key(message: str, key: str | None) -> str:
    """Some servers quote the key that they refuse."""
    return message.replace(key, "[key]") if key and len(key) >= 8 else message


@contextmanager
def system_keyring(provider: Provider) -> Iterator[Any]:
    remedy = f"Set {provider.key_variables[0]} instead."
    try:
        with needs_extra("keys"):
            import keyring
    except MissingExtra as missing:
        raise NoKeyring(f"{missing} Or set {provider.key_variables[0]}.") from missing
    try:
        yield keyring
    except keyring.errors.KeyringError as fault:
        raise NoKeyring(f"This system has no keyring that can be used ({type(fault).__name__}). {remedy}") from None


def find_key(provider: Provider) -> FoundKey | None:
    for variable in provider.key_variables:
        if value := os.environ.get(variable, "").strip():
            return FoundKey(value, variable)
    # A local server mostly needs no key, and a keyring may ask for a password.
    # A provider with other variables is somebody's gateway, which must not get the vendor's key.
    stock = PROVIDERS.get(provider.name)
    if provider.is_hosted and provider.key_variables and stock and stock.key_variables == provider.key_variables:
        with suppress(NoKeyring), system_keyring(provider) as keyring:
            if value := keyring.get_password(SERVICE, provider.name):
                return FoundKey(value, "the keyring")
    return None


def checked(key: str) -> str:
    if not ((key := key.strip()).isascii() and key.isprintable()):
        raise ValueError("The API key holds a character that no header can carry. Copy the key again.")
    return key
