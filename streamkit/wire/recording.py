"""A response in a file: an event stream as it came, perhaps after a comment line that holds its request."""

import codecs
import json
import re
from typing import Self

import msgspec
from msgspec import Struct

from streamkit.jsontext import Json, dump_bytes, require_known

VERSION = 3

_MARK = b": streamkit-recording "
_HEADER = re.compile(rb"\s*" + _MARK + rb"([^\r\n]*)(?:\r\n|\r|\n){0,2}")
# As `curl -i` prints them: one for each proxy, redirect or 100 Continue on the way.
_HTTP_HEAD = re.compile(rb"\s*HTTP/[\d.]+ (\d{3})[^\r\n]*(?:\r?\n[^\r\n]+)*+(?:\r?\n){0,2}")


class _Version(Struct):
    version: int


class Recording(Struct, frozen=True, kw_only=True, omit_defaults=True):
    body: bytes = b""
    status: int = 200
    request: Json | None = None
    request_id: str = ""
    """As in the log of the proxy that saved it."""
    connection_lost: bool = False
    """Whether the body ended in a transport error."""
    cuts: tuple[int, ...] = ()
    """The offsets in the body at which reads end."""
    regenerations: tuple[str, ...] = ()
    """The bodies that answered further chat requests, in order: fitted ones, second tries and continuations."""
    raw_texts: tuple[str, ...] = ()
    """The bodies that answered `/detokenize`, in order. Version 1 has none."""
    has_bare_arguments: bool = False
    """Whether a further body may hold only a broken call's new arguments, as up to version 2."""

    def to_bytes(self) -> bytes:
        header = msgspec.to_builtins(msgspec.structs.replace(self, body=b""))
        return _MARK + dump_bytes({"version": VERSION, **header}) + b"\n\n" + self.body

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises `ValueError` when the header cannot be read."""
        data = data.removeprefix(codecs.BOM_UTF8)
        if header := _HEADER.match(data):
            fields = json.loads(header[1])
            version = msgspec.convert(fields, _Version).version
            require_known(version, VERSION)
            if version < 3 and fields.get("regenerations"):
                fields["has_bare_arguments"] = True
            return msgspec.structs.replace(msgspec.convert(fields, cls), body=data[header.end() :])
        status, start = 200, 0
        while head := _HTTP_HEAD.match(data, start):
            status, start = int(head[1]), head.end()
        return cls(body=data[start:], status=status)
