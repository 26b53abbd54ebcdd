"""What the backslashes in a string mean, when the JSON around it is already broken."""

import re
import sys

from streamkit.arguments.cursor import NotMine
from streamkit.jsontext import rejoin

_SIMPLE = {'"': '"', "'": "'", "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_JSON_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_PYTHON_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U[0-9a-fA-F]{8}|0[0-7]{2}|.)", re.DOTALL)

_SEGMENT = r"[^\\:\"<>|?\n]"
# Drive letter, and folders that start as names do: "Q:\nWhat is it" is no path.
_WHOLE_PATH = re.compile(rf"[A-Za-z]:(?:\\(?![bfnrt][A-Z\s\\]|u[0-9a-fA-F]{{4}}){_SEGMENT}++)++")
_SHARE = re.compile(rf"\\\\[\w.-]{{2,}}+(?:\\[\w$]{_SEGMENT}++)++")
_PATH_IN_TEXT = re.compile(
    r"((?:^[a-z]:|(?<!\w)[A-Z]:|%\w++%)"
    # A folder's name may go on for one more word, or for several as in "Program Files (x86)".
    r"(?:\\{1,2}+(?!['\"])[\w.$~*-]*+(?:(?: [A-Z(\d][\w.()-]*+)++(?=\\)| [\w.()-]++(?=\\))?+)++)"
)

# With none but legal escapes, "A:\nyes\nno" is three lines, and "D:\nnone of these" is two.
_LIKELY_PATH = re.compile(r"(?=..(?:\\[^\s\\]{2,}+)++\Z)(?:[CDcd]:.*|[E-Ze-z]:.*\\[bfrt].*|[^ABQabq].*\.\w{1,5})")

# Beside an unknown escape, these could as well be \b in a regex, \times in TeX or \new in a path.
_RARE_CONTROL = ("b", "f")
_COMMON_CONTROL = ("n", "r", "t")
_RELATIVE_PATH = re.compile(r"(?<![^ ])[\w.$-]*+(?:\\(?!n[A-Z])[\w.$-]++)++(?![^ ])")
# As in s/,/\n/, [^\n] and printf "%s\n" x.
_INSIDE_A_LITERAL = re.compile(r"""(?<=/)\\.(?=/g?['\\ ])|(?<=[\[^])\\.(?=\])|\\.(?:'|\\")(?=[ ),]|\Z)""")
_TEX_COMMAND = re.compile(
    r"\\(?:nabla|ne(?= [^=])|n[el]q|not(?:in)?|nu|newcommand|rangle|rceil|ref|rfloor|rho|right(?:arrow)?"
    r"|tanh?|tau|text(?:bf|it|rm|tt)?|tfrac|theta|tilde|times|top?|triangle)(?![a-zA-Z])"
)


def unescape(body: str, *, python: bool = False) -> str:
    """The value of a string. Raises `NotMine` when it has more than one reasonable reading."""
    if "\\" not in body:
        return body
    escape = _PYTHON_ESCAPE if python else _JSON_ESCAPE
    if not python and "\\'" in body and _has_both_apostrophes(body):
        raise NotMine
    unknown = _unknown(escape, body)
    if (unknown and _SHARE.fullmatch(body)) or (
        _WHOLE_PATH.fullmatch(body) and (unknown or _LIKELY_PATH.fullmatch(body))
    ):
        return body
    pieces = _PATH_IN_TEXT.split(body) if unknown else [body]
    if not any(_unknown(escape, path) for path in pieces[1::2]):
        if unknown and "\\\\" not in body:
            body = _escape_raw(escape, body)
        pieces = [body]
    _refuse_if_ambiguous(escape, pieces[::2], beside_paths=len(pieces) > 1)
    return "".join(
        piece.replace("\\\\", "\\") if index % 2 else rejoin(escape.sub(_character, piece))
        for index, piece in enumerate(pieces)
    )


def _has_both_apostrophes(body: str) -> bool:
    """A writer who leaves one bare may mean the backslash before another, as in `print('it\\'s')`."""
    return "'" in _JSON_ESCAPE.sub("", body) and "'" in _JSON_ESCAPE.findall(body)


def _escape_raw(escape: re.Pattern[str], body: str) -> str:
    """Double the backslashes that a string which was written raw means as such. Code still ends its lines in `\\n`."""
    as_written = (*_RARE_CONTROL, "/") if "/" in escape.sub("", body) else _RARE_CONTROL  # some escape every slash
    is_one_word = " " not in body
    paths = (path for path in _RELATIVE_PATH.finditer(body) if any(map(_opens_word, _unknown(escape, path[0]))))
    in_paths = {place for path in paths for place in range(*path.span())}

    def escaped(match: re.Match[str]) -> str:
        start = match.start()
        is_meant = match[1] in _COMMON_CONTROL and (
            start in in_paths
            or (is_one_word and not _opens_word(match))
            or _TEX_COMMAND.match(body, start)
            or _INSIDE_A_LITERAL.match(body, start)
        )
        return "\\" + match[0] if is_meant or match[1] in as_written else match[0]

    return escape.sub(escaped, body)


def _unknown(escape: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return [match for match in escape.finditer(text) if len(match[1]) == 1 and match[1] not in _SIMPLE]


def _refuse_if_ambiguous(escape: re.Pattern[str], pieces: list[str], *, beside_paths: bool) -> None:
    text = " ".join(pieces)
    if not ((unknown := _unknown(escape, text)) or beside_paths):
        return
    escapes_words = any(_opens_word(match) for match in unknown)
    for match in escape.finditer(text):
        if match[1] in _RARE_CONTROL:
            raise NotMine
        if match[1] in _COMMON_CONTROL and _opens_word(match):
            before = text[max(match.start() - 2, 0) : match.start()]
            # Lines seldom end in a space, and a tab mostly follows a line end or another tab.
            is_out_of_place = before.endswith(" ") if match[1] == "n" else before[:1] not in ("\\", "")
            if escapes_words or is_out_of_place or (beside_paths and text[match.end()].islower()):
                raise NotMine


def _opens_word(match: re.Match[str]) -> bool:
    letters = match.string[match.start(1) : match.start(1) + 2]
    return len(letters) == 2 and letters.isalpha()


def _character(match: re.Match[str]) -> str:
    if len(code := match[1]) == 1:
        return _SIMPLE.get(code, match[0])
    if code[0] == "0":
        return chr(int(code, 8))
    return chr(point) if (point := int(code[1:], 16)) <= sys.maxunicode else match[0]
