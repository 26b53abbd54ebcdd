"""Keeps secrets out of messages, and new files out of other users' sight."""

import os
import re
from pathlib import Path

_CREDENTIAL_NAME = re.compile(
    r"(?:^|[-_])(?:auth|authorization|cookies?|credentials?|headers|password|secret)(?:$|[-_])"
    r"|(?:api|access|private|subscription)[-_]?key"
    r"|(?:^|(?:access|ad|api|bearer|hf|refresh|session)[-_]?)token$",
    re.IGNORECASE,
)
# People write `/`, `#` and `@` in passwords unescaped, so all up to the word's last `@` goes.
_USER = re.compile(r"(?<=://)(?:[^\s/:]*+:(?!\d+/)\S{0,1000}|[^\s/]*)@")
# It also fits a bare path, which is all that urllib3 quotes. A quote or bracket at the end is the sentence's.
_QUERY = re.compile(r"(?<=\S)[?#](?=[^\s=?#]*+=)\S*[^\s'\")\]>,.]")
_BARE_QUERY = re.compile(r"(://[^\s?]{1,2000}+\?)[\w.~%+-]*\w")
_URL_PATH = re.compile(r"(?:://[^\s/]*+|(?<= url: ))/\S*+")
_LONG_WORD = re.compile(r"[A-Za-z\d]{16,}")
_SCHEME_AND_TOKEN = re.compile(r"\b(Bearer|Basic) (?=[a-z-]*+[\dA-Z_.~+/=]\S)[\w.~+/=-]{12,}")
_SECRET_NAME = r"(?:(?:access|account|api|private|secret|subscription)[-_]?key|cookie|password|passwd|pwd|secret|token)"
_VALUE = r"""('[^'\n]*'|"[^"\n]*"|[^\s;&,]+)"""
# As in a connection string, a printed dict, or the printed arguments of a command.
_NAMED_SECRET = re.compile(
    rf"""({_SECRET_NAME}(?: ?= ?|['"]: ?)|--[\w-]{{0,20}}{_SECRET_NAME}', ){_VALUE}""", re.IGNORECASE
)
# After a bare colon a sentence may go on, so there a value needs a digit.
_SECRET_IN_HEADER = re.compile(
    rf"((?:{_SECRET_NAME}|api key(?: provided)?|authorization): (?:(?:Token|Basic|Bearer) )?)"
    r"(?=[^\s\d]{0,200}\d)\S{6,}",
    re.IGNORECASE,
)


def names_a_credential(name: str) -> bool:
    """`api_key` and `extra_headers` do, and `prompt_cache_key` and `eos_token` do not."""
    return bool(_CREDENTIAL_NAME.search(name))


def without_secrets(text: str) -> str:
    """The text without any URL's user, password and query, and without values that it calls a key or a password.

    A query goes whole, since a service may give its key any name.
    """
    text = _USER.sub("…@", text)
    text = _QUERY.sub("?…", text)
    text = _BARE_QUERY.sub(r"\1…", text)
    text = _URL_PATH.sub(lambda path: _without_tokens(path[0]), text)
    text = _SCHEME_AND_TOKEN.sub(r"\1 …", text)
    text = _SECRET_IN_HEADER.sub(r"\1…", text)
    return _NAMED_SECRET.sub(r"\1…", text)


def _without_tokens(path: str) -> str:
    """A webhook or a bot has its key in the path. A long word of letters and digits is taken for one."""

    def shown(segment: re.Match[str]) -> str:
        words = _LONG_WORD.findall(segment[0])
        return "…" if any(not word.isalpha() and not word.isdigit() for word in words) else segment[0]

    return re.sub(r"(?<=/)(?<!://)[\w:%-]+", shown, path)


def owner_only(path: str, flags: int) -> int:
    """An `opener` for `open`. A new file is its owner's alone, and one that exists keeps its mode."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, data: bytes) -> None:
    with open(path, "wb", opener=owner_only) as file:
        file.write(data)
