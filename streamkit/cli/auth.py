"""`streamkit auth`."""

import sys
from typing import Annotated

import anyio
import typer

from streamkit.cli.exits import fail
from streamkit.cli.help import Command, Group
from streamkit.cli.terminal import console, plain, table
from streamkit.client.client import Client
from streamkit.errors import StreamError
from streamkit.pipeline import Pipeline
from streamkit.providers import PROVIDERS, Provider
from streamkit.providers.keys import SERVICE, NoKeyring, checked, find_key, masked, system_keyring
from streamkit.providers.table import split_name

auth = typer.Typer(
    cls=Group, help="Keep API keys in the system keyring. A variable in the environment wins.", no_args_is_help=True
)

_WITH_KEYS = {name: provider for name, provider in PROVIDERS.items() if provider.is_hosted and provider.key_variables}
_Name = Annotated[str, typer.Argument(metavar="PROVIDER", help=", ".join(_WITH_KEYS))]


def _provider(name: str) -> Provider:
    # The name is not echoed, since people put the key here by mistake.
    return _WITH_KEYS.get(name) or fail(f"Keys are kept for these providers: {', '.join(_WITH_KEYS)}.")


@auth.command("set", cls=Command)
def set_key(name: _Name) -> None:
    """Store a key. It is asked for, or read from standard input, so that it stays out of the shell's history."""
    provider = _provider(name)
    try:
        with system_keyring(provider) as keyring:
            keyring.get_password(SERVICE, name)  # fails before the key is typed in vain
            if not (key := checked(typer.prompt("Key", hide_input=True) if sys.stdin.isatty() else sys.stdin.read())):
                fail("The key is empty. Type it when asked, or pipe it in.")
            keyring.set_password(SERVICE, name, key)
    except (NoKeyring, ValueError) as fault:
        fail(str(fault))
    found = find_key(provider)
    shadow = f" {found.source} is set, and wins." if found and found.source in provider.key_variables else ""
    console().print(plain(f"Stored {masked(key)} for {name}.{shadow}"))


@auth.command("list", cls=Command)
def list_keys() -> None:
    """Show where each provider's key comes from."""
    keys = {name: find_key(provider) for name, provider in _WITH_KEYS.items()}
    rows = [
        [n, masked(k.value), k.source] if k else [n, "none", _WITH_KEYS[n].key_variables[0]] for n, k in keys.items()
    ]
    console().print(table(["Provider", "Key", "From"], rows))
    try:
        with system_keyring(_WITH_KEYS["openai"]) as keyring:
            keyring.get_password(SERVICE, "openai")
    except NoKeyring:
        console().print("There is no keyring here, so keys can come only from these variables.")


@auth.command(cls=Command)
def remove(name: _Name) -> None:
    """Take a key out of the keyring."""
    try:
        with system_keyring(_provider(name)) as keyring:
            if keyring.get_password(SERVICE, name) is None:
                fail(f"The keyring has no key for {name}. `streamkit auth list` shows which there are.")
            keyring.delete_password(SERVICE, name)
    except NoKeyring as fault:
        fail(str(fault))
    console().print(plain(f"Removed the key for {name}."))


@auth.command("test", cls=Command)
def try_key(
    name: Annotated[str, typer.Argument(metavar="PROVIDER[:MODEL]", help="With a model, one short request is sent.")],
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="In place of the provider's base URL.")
    ] = None,
) -> None:
    """Ask the provider whether it accepts the credentials. Exits 1 if not."""
    provider, model = split_name(name)
    if name.partition(":")[0] not in PROVIDERS:
        fail(f"These providers are known: {', '.join(PROVIDERS)}.")
    if provider.cloud and not model:
        fail(f"{provider.name} has no list of models to ask for. Name one, as in {provider.name}:MODEL.")

    async def ask() -> None:
        async with Client(f"{provider.name}:{model or 'any'}", base_url=url, retries=0, pipeline=Pipeline()) as client:
            await (client.complete("Say hi.", max_tokens=16) if model else client.offered_models())

    try:
        anyio.run(ask)
    except (StreamError, ValueError) as error:
        console(stderr=True).print(plain(str(error), "red"), soft_wrap=True)
        raise typer.Exit(1) from None
    console().print(plain(f"{provider.name} accepts the credentials.", "green"))
