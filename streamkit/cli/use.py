"""`streamkit use`."""

from typing import Annotated

import msgspec
import typer

from streamkit.cli.exits import fail
from streamkit.cli.terminal import console, plain
from streamkit.providers import PROVIDERS
from streamkit.providers.endpoint import check_base_url
from streamkit.providers.settings import Settings, load_settings, settings_path
from streamkit.providers.table import split_name


def use(
    name: Annotated[
        str | None, typer.Argument(metavar="PROVIDER:MODEL", help="Without it, the choice is shown.")
    ] = None,
    fast: Annotated[str | None, typer.Option(metavar="PROVIDER:MODEL", help="For summaries and titles.")] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="In place of the provider's base URL.")
    ] = None,
) -> None:
    """Choose the model that `Client()` and the commands use when they are given none."""
    for given in filter(None, (name, fast)):
        provider, model = split_name(given)
        if given.partition(":")[0] not in PROVIDERS or (provider.is_hosted and not model):
            fail(f"A model is named as PROVIDER:MODEL. These providers are known: {', '.join(PROVIDERS)}.")
    try:
        if url:
            check_base_url(url)
        settings = Settings(model=name) if name else load_settings()
        if name or fast or url:
            settings.fast, settings.base_url = fast or settings.fast, url or settings.base_url
            settings_path().parent.mkdir(parents=True, exist_ok=True)
            settings_path().write_bytes(msgspec.json.format(msgspec.json.encode(settings)) + b"\n")
    except (OSError, ValueError) as fault:
        fail(str(fault))
    place = f" at {settings.base_url}" if settings.base_url else ""
    chosen = f"Using {settings.model}{place}" if settings.model else "No model is chosen"
    console().print(plain(f"{chosen}{f', with {settings.fast} as the fast model' if settings.fast else ''}."))
