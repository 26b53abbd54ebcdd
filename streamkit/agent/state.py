"""All that a run is, and its form as JSON."""

import json
import logging
import secrets
from typing import Any, Literal

import msgspec
from msgspec import Struct

from streamkit.agent.results import ToolResult
from streamkit.client.attachments import Attachment, restored, stored
from streamkit.client.options import credentials_in
from streamkit.events import Step, ToolCall
from streamkit.jsontext import Json, require_known
from streamkit.spending.ledger import Entry

VERSION = 3
"""Earlier ones open as they are. Version 1 has no `repeats`. Both have `reads`, a cache of what `results` holds too."""

Pause = Literal["approval", "repetition", "steps", "tokens", "dollars"]


class State(Struct, kw_only=True):
    version: int = VERSION
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    messages: list[Json]
    fields: Json
    max_steps: int
    budget: Json | None = None
    """The limits of the run's own budget."""
    paused_for: Pause | None = None
    offered: list[str] | None = None
    steps: list[Step] = []
    results: list[ToolResult] = []
    waiting: list[ToolCall] = []
    decisions: dict[str, str | None] = {}
    """By call id: None for an approval, or else the reason for a refusal."""
    repeats: dict[str, int] = {}
    """By the digest of a call with its result: in how many steps it came."""
    entries: list[Entry] = []

    def to_json(self) -> str:
        fields = {name: value for name, value in self.fields.items() if name != "on_entry"}  # a function
        return json.dumps(msgspec.to_builtins(msgspec.structs.replace(self, fields=fields), enc_hook=_storable))

    @classmethod
    def from_json(cls, saved: str | bytes) -> "State":
        try:
            fields = json.loads(saved, object_hook=restored)
            require_known(fields["version"], VERSION)
            state = msgspec.convert(fields | {"version": VERSION}, cls)
        except (ValueError, KeyError, TypeError) as fault:
            raise ValueError(
                f"This is not a saved run that can be resumed: {fault}. Pass the whole of what was saved."
            ) from fault
        for name in credentials_in(state.fields):  # An earlier release took them for fields of the request.
            del state.fields[name]
            logging.getLogger("streamkit").warning(
                "The saved run holds `%s`, which is not sent. Change that key.", name
            )
        return state


def _storable(value: Any) -> Json:
    if isinstance(value, Attachment):
        return stored(value)
    raise TypeError(f"A run that holds a {type(value).__name__} cannot be saved. Use values that JSON can hold.")
