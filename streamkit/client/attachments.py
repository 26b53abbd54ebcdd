"""Images and PDFs in a message."""

import base64
import io
import math
import os
import re
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from streamkit.extras import needs_extra
from streamkit.fitting.media import pdfium_lock
from streamkit.jsontext import Json
from streamkit.limits import MIB
from streamkit.profiles import Profile

_LARGEST_FILE = 32 * MIB
_STORED = "streamkit.attachment"
_PDF = "application/pdf"
_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
    _PDF: rb".{0,1024}?%PDF-",
}
_FINEST_SCALE = 150 / 72


class Attachment:
    """A PNG, JPEG, GIF, WebP or PDF file, to stand in a message's `content` list beside its text."""

    def __init__(
        self, file: str | os.PathLike[str] | bytes, *, max_pages: int = 20, max_pixels: int = 2_000_000
    ) -> None:
        """The limits hold where a PDF is sent as page images. Each page is scaled to fit `max_pixels`, and
        more pages than `max_pages` are an error.
        """
        self.name = "attachment" if isinstance(file, bytes) else Path(file).name
        """The file's name, or `attachment` for bytes."""
        if (len(file) if isinstance(file, bytes) else Path(file).stat().st_size) > _LARGEST_FILE:
            raise ValueError(f"{self.name} is larger than {_LARGEST_FILE // MIB} MiB. Shrink it, or split it.")
        if max_pages < 1 or max_pixels < 1:
            raise ValueError("max_pages and max_pixels must be above zero.")
        self._data = file if isinstance(file, bytes) else Path(file).read_bytes()
        self._max_pages, self._max_pixels = max_pages, max_pixels
        kinds = (kind for kind, signature in _SIGNATURES.items() if re.match(signature, self._data, re.DOTALL))
        self.media_type = next(kinds, "")
        """As the file's first bytes show it."""
        if not self.media_type:
            raise ValueError(f"{self.name} is not a PNG, JPEG, GIF, WebP or PDF file. Convert it, or send its text.")

    def _parts(self, profile: Profile, *, structured: bool) -> list[Json]:
        model = type(profile).__name__
        if self.media_type != _PDF:
            if not profile.takes_images:
                raise ValueError(
                    f"{self.name} is an image, which {model} does not take. Choose a model that takes images."
                )
            return [_image(self.media_type, self._data)]
        if profile.takes_pdf_as is None or (structured and not profile.takes_pdf_for_structured_output):
            purpose = " for structured output" if profile.takes_pdf_as else ""
            raise ValueError(f"{self.name} is a PDF, which {model} does not take{purpose}. Send its text instead.")
        if profile.takes_pdf_as == "file":
            return [{"type": "file", "file": {"filename": self.name, "file_data": _data_url(_PDF, self._data)}}]
        return self._pages

    @cached_property
    def _pages(self) -> list[Json]:
        with needs_extra("pdf"):
            import PIL  # noqa: F401  pypdfium2 needs it only later, and would then raise its own error
            import pypdfium2
        try:
            with pdfium_lock, closing(pypdfium2.PdfDocument(self._data)) as document:
                if len(document) > self._max_pages:
                    raise ValueError(
                        f"{self.name} has {len(document)} pages, and max_pages is {self._max_pages}. "
                        "Raise Attachment(max_pages=...), or send only the pages that matter."
                    )
                document.init_forms()  # or what was filled in would not show
                return [_image("image/png", self._render(page)) for page in document]
        except pypdfium2.PdfiumError as fault:
            raise ValueError(f"{self.name} cannot be read as a PDF: {fault} Export it again.") from fault

    def _render(self, page: Any) -> bytes:
        width, height = page.get_size()
        # Each side is rounded up, so this solves (width * scale + 1) * (height * scale + 1) = max_pixels.
        area, sides = width * height, width + height
        scale = (math.sqrt(sides**2 + 4 * area * (self._max_pixels - 1)) - sides) / (2 * area)
        page.render(scale=min(scale, _FINEST_SCALE)).to_pil().save(png := io.BytesIO(), "PNG")
        return png.getvalue()


def stored(attachment: Attachment) -> Json:
    data, limits = base64.b64encode(attachment._data).decode(), [attachment._max_pages, attachment._max_pixels]
    return {"type": _STORED, "name": attachment.name, "data": data, "limits": limits}


def restored(fields: Json) -> Attachment | Json:
    if fields.get("type") != _STORED:
        return fields
    pages, pixels = fields["limits"]
    attachment = Attachment(base64.b64decode(fields["data"]), max_pages=pages, max_pixels=pixels)
    attachment.name = fields["name"]
    return attachment


def with_plain_content(message: Json, profile: Profile, *, structured: bool) -> Json:
    content = message.get("content")
    if isinstance(content, Attachment):
        content = [content]
    if not isinstance(content, list | tuple):
        return message
    parts: list[Json] = []
    for part in content:
        if isinstance(part, Attachment):
            parts += part._parts(profile, structured=structured)
        else:
            parts.append({"type": "text", "text": part} if isinstance(part, str) else part)
    return message | {"content": parts}


def _data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _image(media_type: str, data: bytes) -> Json:
    return {"type": "image_url", "image_url": {"url": _data_url(media_type, data)}}
