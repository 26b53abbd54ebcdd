"""History items that have no chat form, such as a vendor's web search, told to the model as text.

As calls they would name tools that the request does not declare, and the model would learn to call those.
"""

from typing import Any

from streamkit.jsontext import Json, as_str, dump
from streamkit.wire.translation.history import Part, image

# These mean nothing to the model, or only to the vendor's.
_UNREADABLE = frozenset(
    {"encrypted_content", "fingerprint", "prompt_cache_breakpoint", "internal_chat_message_metadata_passthrough"}
)
_LONGEST_TAG = 100


def told(item: Json) -> list[Part]:
    """The item's fields in a tag that names its type, and then its images."""
    fields = {name: value for name, value in item.items() if name not in ("type", "id")}
    if fields.get("status") == "completed":
        del fields["status"]
    if item["type"] == "image_generation_call" and as_str(fields.get("result")):
        form = as_str(fields.get("output_format")) or "png"
        fields["result"] = f"data:image/{form};base64,{fields['result']}"
    images: list[Part] = []
    readable, tag = _readable(fields, images), item["type"][:_LONGEST_TAG]
    return [f"<{tag}>\n{dump(readable)}\n</{tag}>", *images]


def _readable(value: Any, images: list[Part]) -> Any:
    """`value` without what is encrypted or encoded. Its images are moved to `images`."""
    if isinstance(value, list):
        return [_readable(inner, images) for inner in value]
    if isinstance(value, dict):
        kept = {name: inner for name, inner in value.items() if name not in _UNREADABLE and inner is not None}
        return {name: _readable(inner, images) for name, inner in kept.items()}
    if not (isinstance(value, str) and value.startswith("data:") and ";base64," in value[:100]):
        return value
    if value.startswith("data:image/"):
        images.append(image(value))
        return "(the image is attached)"
    return "(binary data, left out)"
