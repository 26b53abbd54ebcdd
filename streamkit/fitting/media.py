"""Images and files that a model cannot take. Words stand in their place, so the model knows what it is missing."""

import base64
import threading
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from itertools import count

from streamkit.fitting.messages import has_history
from streamkit.jsontext import Json, as_dict, as_list, as_str
from streamkit.request import Request

pdfium_lock = threading.Lock()
"""pdfium is not thread-safe, even for separate documents."""

_NO_IMAGE = "[An image was here. It was left out, so you cannot see it.]"
# A file is read between two requests, with other streams waiting, and the latest few stay in memory.
_LONGEST_DATA_URL = 8_000_000
_MOST_PAGES = 50
_MOST_CHARACTERS = 200_000


def without_images(request: Request, most: str = "0") -> Request:
    """The latest `most` images stay."""
    parts = (part for message in request.messages for part in as_list(message.get("content")))
    surplus = sum(as_dict(part).get("type") == "image_url" for part in parts) - int(most)
    seen = count()
    return _replacing(request, "image_url", lambda part: _text(_NO_IMAGE) if next(seen) < surplus else part)


def with_files_as_text(request: Request) -> Request:
    return _replacing(request, "file", _file_as_text)


def _replacing(request: Request, kind: str, replace: Callable[[Json], Json]) -> Request:
    if not has_history(request):
        return request
    messages = []
    for message in request.messages:
        if isinstance(message.get("content"), list):
            parts = [replace(part) if as_dict(part).get("type") == kind else part for part in message["content"]]
            message = message | {"content": parts}
        messages.append(message)
    return request.replace(messages=messages)


def _text(words: str) -> Json:
    return {"type": "text", "text": words}


def _file_as_text(part: Json) -> Json:
    file = as_dict(part.get("file"))
    name, data_url = as_str(file.get("filename")) or "with no name", as_str(file.get("file_data"))
    text = _text_in(data_url) if len(data_url) <= _LONGEST_DATA_URL else ""
    if not text.strip():
        return _text(f"[A file ({name}) was here. It was left out, so you cannot read it.]")
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[:_MOST_CHARACTERS]}\n[The rest is left out.]"
    return _text(f"[The text of a file ({name}), without its pictures:]\n{text}\n[The file ends.]")


@lru_cache(maxsize=8)
def _text_in(data_url: str) -> str:
    """Empty for a file that cannot be read. An agent sends the same file with each step, hence the cache."""
    header, _, encoded = data_url.rpartition(",")
    try:
        data = base64.b64decode(encoded)
        return data.decode("utf-8-sig") if header.startswith("data:text/") else _text_in_pdf(data)
    except ValueError:
        return ""


def _text_in_pdf(data: bytes) -> str:
    try:
        import pypdfium2
    except ModuleNotFoundError:  # it is in the `pdf` extra
        return ""
    try:
        with pdfium_lock, closing(pypdfium2.PdfDocument(data)) as document:
            total = len(document)
            pages = [document[number].get_textpage().get_text_bounded() for number in range(min(total, _MOST_PAGES))]
    except pypdfium2.PdfiumError:
        return ""
    if total > _MOST_PAGES and any(pages):
        pages.append(f"[Pages {_MOST_PAGES + 1} to {total} are left out.]")
    return "\n\n".join(pages)
