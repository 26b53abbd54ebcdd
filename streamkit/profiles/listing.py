"""What a server's `/v1/models` says of the weights behind each name."""

from collections.abc import Iterable
from dataclasses import dataclass

from streamkit.jsontext import Json, as_dict, as_str
from streamkit.profiles.base import Profile
from streamkit.profiles.registry import profile_behind


@dataclass(frozen=True, slots=True)
class ListedModel:
    """A served model. For a LoRA adapter, all of this is its base model's, whose template and context it shares."""

    name: str
    root: str = ""
    """The hub id or folder that it was loaded from, if the server says."""
    context_size: int | None = None

    @property
    def profile(self) -> Profile:
        return profile_behind(self.name, self.root)


def read_listing(entries: Iterable[object]) -> dict[str, ListedModel]:
    """The models in a listing's `data`, by the name that a request uses."""
    by_name = {as_str(entry.get("id")): entry for entry in map(as_dict, entries)}
    return {name: _model(_base_of(entry, by_name)) for name, entry in by_name.items() if name}


def _base_of(entry: Json, by_name: dict[str, Json]) -> Json:
    """An adapter's own `root` is only its folder. Its `parent` is the name under which the base is served."""
    parent = as_str(entry.get("parent"))
    if not parent:
        return entry
    return by_name.get(parent, {"id": parent})


def _model(entry: Json) -> ListedModel:
    size = entry.get("max_model_len")
    is_known = isinstance(size, int) and size > 0
    return ListedModel(entry["id"], as_str(entry.get("root")), size if is_known else None)
