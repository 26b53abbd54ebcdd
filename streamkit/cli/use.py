"""`streamkit use`."""

from typing import Annotated

import msgspec
import typer

from streamkit.cli.exits import fail
from streamkit.cli.terminal import console, plain
from streamkit.privacy import without_secrets, write_private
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
            _save(settings)
    except (OSError, ValueError) as fault:
        fail(str(fault))
    console().print(plain(_described(settings)))


def _save(settings: Settings) -> None:
    path = settings_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    holds_a_secret = settings.base_url and without_secrets(settings.base_url) != settings.base_url
    if holds_a_secret and path.exists():
        path.chmod(0o600)
    write_private(path, msgspec.json.format(msgspec.json.encode(settings)) + b"\n")


def _described(settings: Settings) -> str:
    words = "No model is chosen"
    if settings.model:
        words = f"Using {settings.model}"
        if settings.base_url:
            words += f" at {without_secrets(settings.base_url)}"
    if settings.fast:
        words += f", with {settings.fast} as the fast model"
    return f"{words}."
