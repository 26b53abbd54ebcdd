"""The user's config file, which `streamkit use` writes."""

import json
import os
from pathlib import Path

import msgspec

from streamkit.jsontext import as_dict, require_known

VERSION = 1


class Settings(msgspec.Struct, kw_only=True):
    version: int = VERSION
    model: str = ""
    base_url: str | None = None
    fast: str | None = None


def settings_path() -> Path:
    folder = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config"
    return Path(folder) / "streamkit" / "config.json"


def load_settings() -> Settings:
    try:
        fields = json.loads(settings_path().read_bytes())
        require_known(as_dict(fields).get("version"), VERSION)
        return msgspec.convert(fields, Settings)
    except FileNotFoundError:
        return Settings()
    except (OSError, ValueError) as fault:
        raise ValueError(f"{settings_path()} cannot be read: {fault}. Write it anew with `streamkit use`.") from fault
