"""What the backslashes in a string mean, when the JSON around it is already broken."""

import re
import sys

from streamkit.arguments.cursor import NotMine
from streamkit.wire.surrogates import rejoin

_SIMPLE = {'"': '"', "'": "'", "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_JSON_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_PYTHON_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U[0-9a-fA-F]{8}|.)", re.DOTALL)

_SEGMENT = r"[^\\:\"<>|?\n]"
# Drive letter, and folders that start as names do: "Q:\nWhat is it" is no path.
_WHOLE_PATH = re.compile(rf"[A-Za-z]:(?:\\(?![bfnrt][A-Z\s\\]){_SEGMENT}++)++")
_SHARE = re.compile(rf"\\\\[\w.-]{{2,}}+(?:\\[\w$]{_SEGMENT}++)++")
_PATH_IN_TEXT = re.compile(r"((?:^[a-z]|(?<!\w)[A-Z]):(?:\\{1,2}+(?!['\"])[\w.$~*-]*+(?: [\w.()-]++(?=\\))*+)++)")

# Beside an unknown escape, these could as well be \b in a regex, \times in TeX or \new in a path.
_RARE_CONTROL = ("b", "f")
_COMMON_CONTROL = ("n", "r", "t")


def unescape(body: str, *, python: bool = False) -> str:
    """The value of a string. Raises `NotMine` when it has more than one reasonable reading."""
    if "\\" not in body:
        return body
    escape = _PYTHON_ESCAPE if python else _JSON_ESCAPE
    if _WHOLE_PATH.fullmatch(body) or (_SHARE.fullmatch(body) and _unknown(escape, body)):
        return body
    pieces = _PATH_IN_TEXT.split(body)
    is_path = [bool(index % 2 and _unknown(escape, piece)) for index, piece in enumerate(pieces)]
    _refuse_if_ambiguous(escape, " ".join(p for p, path in zip(pieces, is_path, strict=True) if not path))
    return "".join(
        piece.replace("\\\\", "\\") if path else rejoin(escape.sub(_character, piece))
        for piece, path in zip(pieces, is_path, strict=True)
    )


def _unknown(escape: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return [match for match in escape.finditer(text) if len(match[1]) == 1 and match[1] not in _SIMPLE]


def _refuse_if_ambiguous(escape: re.Pattern[str], text: str) -> None:
    if not (unknown := _unknown(escape, text)):
        return
    escapes_words = any(_opens_word(match) for match in unknown)
    for match in escape.finditer(text):
        if match[1] in _RARE_CONTROL or (escapes_words and match[1] in _COMMON_CONTROL and _opens_word(match)):
            raise NotMine


def _opens_word(match: re.Match[str]) -> bool:
    letters = match.string[match.start(1) : match.start(1) + 2]
    return len(letters) == 2 and letters.isalpha()


def _character(match: re.Match[str]) -> str:
    if len(code := match[1]) == 1:
        return _SIMPLE.get(code, match[0])
    return chr(point) if (point := int(code[1:], 16)) <= sys.maxunicode else match[0]
