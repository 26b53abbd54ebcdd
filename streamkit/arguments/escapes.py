r"""What the backslashes in a string mean, when the JSON around it is already broken.

An escape that JSON lacks, such as `\d`, shows that the model wrote the string *raw*, without escaping it. Its other
escapes may then be meant as written too, though raw code still ends its lines with `\n`.
"""

import re
import sys

from streamkit.arguments.cursor import NotMine
from streamkit.jsontext import rejoin

JSON_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
PYTHON_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U[0-9a-fA-F]{8}|0[0-7]{2}|.)", re.DOTALL)
# The common commands that begin as a line break, a return or a tab does.
TEX_COMMAND = re.compile(
    r"\\(?:nabla|ne(?= [^=])|n[el]q|not(?:in)?|nu|newcommand|rangle|rceil|ref|rfloor|rho|right(?:arrow)?"
    r"|tanh?|tau|text(?:bf|it|rm|tt)?|tfrac|theta|tilde|times|top?|triangle)(?![a-zA-Z])"
)

_CHARACTERS = {'"': '"', "'": "'", "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_RARE_CONTROLS = ("b", "f")
_COMMON_CONTROLS = ("n", "r", "t")
_ILLEGAL_ESCAPE = re.compile(r"""\\(?!["'/bfnrt]|u[0-9a-fA-F]{4})""")

_SEGMENT = r"[^\\:\"<>|?\n]"
# A drive's letter, and folders that begin as names do. So "Q:\nWhat is it" is no path.
_WHOLE_PATH = re.compile(rf"[A-Za-z]:(?:\\(?![bfnrt][A-Z\s\\]|u[0-9a-fA-F]{{4}}){_SEGMENT}++)++")
_WHOLE_SHARE = re.compile(rf"\\\\[\w.-]{{2,}}+(?:\\[\w$]{_SEGMENT}++)++")
_PATH_IN_TEXT = re.compile(
    r"((?:^[a-z]:|(?<!\w)[A-Z]:|%\w++%)"
    # A folder's name may go on for one more word, or for several as in "Program Files (x86)".
    r"(?:\\{1,2}+(?!['\"])[\w.$~*-]*+(?:(?: [A-Z(\d][\w.()-]*+)++(?=\\)| [\w.()-]++(?=\\))?+)++)"
)
_RELATIVE_PATH = re.compile(r"(?<![^ ])[\w.$-]*+(?:\\(?!n[A-Z]|(?<=\.[a-z]{3}\\)n)[\w.$-]++)++(?![^ ])")
_EXTENSION = re.compile(r"\.\w{1,5}\Z")
_LINE_AFTER_FILE = re.compile(r"\.[a-z]{3}\\n")
_LONGEST_PATH = 260
# As in s/,/\n/, [^\n] and printf "%s\n" x.
_INSIDE_A_LITERAL = re.compile(r"""(?<=/)\\.(?=/g?['\\ ])|(?<=[\[^])\\.(?=\])|\\.(?:'|\\")(?=[ ),]|\Z)""")


def unescape(body: str, *, python: bool = False) -> str:
    """The value of a string. Raises `NotMine` when it has more than one reasonable reading."""
    if "\\" not in body:
        return body
    if not python and _has_both_apostrophes(body):
        raise NotMine
    escape = PYTHON_ESCAPE if python else JSON_ESCAPE
    if not _unknown_escapes(escape, body):
        return decoded(body, escape)
    if _WHOLE_SHARE.fullmatch(body) or _WHOLE_PATH.fullmatch(body):
        return body

    pieces = _PATH_IN_TEXT.split(body)
    prose, paths = pieces[::2], pieces[1::2]
    if any(_unknown_escapes(escape, path) for path in paths):
        _refuse_if_ambiguous(escape, " ".join(prose), beside_paths=True)
        pieces[::2] = [decoded(piece, escape) for piece in prose]
        pieces[1::2] = [path.replace("\\\\", "\\") for path in paths]
        return "".join(pieces)

    if "\\\\" not in body:
        meant = set(meant_as_written(body, escape))
        body = escape.sub(lambda match: "\\" + match[0] if match.start() in meant else match[0], body)
    _refuse_if_ambiguous(escape, body, beside_paths=False)
    return decoded(body, escape)


def decoded(text: str, escape: re.Pattern[str] = JSON_ESCAPE) -> str:
    """`text` with each known escape as its character. The others keep their backslash."""
    return rejoin(escape.sub(_character, text))


def has_illegal_escape(body: str) -> bool:
    return bool(_ILLEGAL_ESCAPE.search(body.replace("\\\\", "  ")))


def is_likely_path(body: str) -> bool:
    r"""Whether all of a string is a Windows path, even if its escapes are legal. `A:\nyes\nno` is three lines."""
    if len(body) > _LONGEST_PATH or not _WHOLE_PATH.fullmatch(body):
        return False
    drive, *names = body.upper().split("\\")
    if drive in ("A:", "B:", "Q:") or any(len(name) < 2 for name in names):
        return False
    if _LINE_AFTER_FILE.search(body):
        return False
    has_only_line_breaks = all(name.startswith("N") for name in names)
    names_one_file = bool(_EXTENSION.search(body)) and not any(_EXTENSION.search(name) for name in names[:-1])
    if " " in body:
        return names_one_file and not has_only_line_breaks
    is_one_column = len(names) == 1 and names[0].startswith("T") and names[0] not in ("TEMP", "TMP")
    return drive in ("C:", "D:") or names_one_file or not (has_only_line_breaks or is_one_column)


def meant_as_written(body: str, escape: re.Pattern[str] = JSON_ESCAPE) -> list[int]:
    """Where the legal escapes begin that keep their backslash, in a string that is known to be raw."""
    has_bare_slash = "/" in escape.sub("", body)  # Without one, the writer may escape every slash.
    is_one_word = " " not in body
    in_paths = {place for path in _relative_paths(escape, body) for place in path}

    def is_meant(match: re.Match[str]) -> bool:
        if match[1] == "/":
            return has_bare_slash
        if match[1] not in _COMMON_CONTROLS:
            return match[1] in _RARE_CONTROLS
        if match.start() in in_paths or (is_one_word and not _opens_word(match)):
            return True
        return bool(TEX_COMMAND.match(body, match.start()) or _INSIDE_A_LITERAL.match(body, match.start()))

    return [match.start() for match in escape.finditer(body) if is_meant(match)]


def _relative_paths(escape: re.Pattern[str], body: str) -> list[range]:
    """Words with backslashes, of which one cannot be a line break or a tab."""
    paths = []
    for word in _RELATIVE_PATH.finditer(body):
        if any(_opens_word(match) and match[1] not in _COMMON_CONTROLS for match in escape.finditer(word[0])):
            paths.append(range(*word.span()))
    return paths


def _has_both_apostrophes(body: str) -> bool:
    r"""A writer who leaves one bare may mean the backslash before another, as in `print('it\'s')`."""
    return "\\'" in body and "'" in JSON_ESCAPE.sub("", body) and "'" in JSON_ESCAPE.findall(body)


def _unknown_escapes(escape: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return [match for match in escape.finditer(text) if len(match[1]) == 1 and match[1] not in _CHARACTERS]


def _refuse_if_ambiguous(escape: re.Pattern[str], text: str, *, beside_paths: bool) -> None:
    r"""In a raw string, an escape that is left may as well be `\b` in a pattern or `\new` in a path."""
    unknown = _unknown_escapes(escape, text)
    if not unknown and not beside_paths:
        return
    has_commands = any(map(_opens_word, unknown))
    for match in escape.finditer(text):
        if match[1] in _RARE_CONTROLS:
            raise NotMine
        if match[1] in _COMMON_CONTROLS and _opens_word(match):
            may_be_folder = beside_paths and text[match.end()].islower()
            if has_commands or may_be_folder or _is_out_of_place(match):
                raise NotMine


def _is_out_of_place(control: re.Match[str]) -> bool:
    """Lines seldom end in a space, and a tab mostly follows a line break or another tab."""
    before = control.string[max(control.start() - 2, 0) : control.start()]
    if control[1] == "n":
        return before.endswith(" ")
    return bool(before) and not before.startswith("\\")


def _opens_word(match: re.Match[str]) -> bool:
    letters = match.string[match.start(1) : match.start(1) + 2]
    return len(letters) == 2 and letters.isalpha()


def _character(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) == 1:
        return _CHARACTERS.get(code, match[0])
    if code[0] == "0":
        return chr(int(code, 8))
    point = int(code[1:], 16)
    return chr(point) if point <= sys.maxunicode else match[0]
