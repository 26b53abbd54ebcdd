r"""Which escapes in a string may be backslashes that the model forgot to double.

`"C:\new\table.txt"` is valid JSON, and holds a line break and a tab. Only a few shapes raise such a doubt: a Windows
path, a share, a TeX command, and `\b` or `\f` before a letter. In `"milk\neggs"` there is none.

A string's *body* is its text between the quotes, as the model wrote it.
"""

import re
from dataclasses import dataclass

from streamkit.arguments.escapes import TEX_COMMAND, has_illegal_escape, is_likely_path, meant_as_written

# Shapes are sought with the second half of each doubled backslash masked, so that every backslash opens an escape.
_PAIR = "\\\0"
# A file's or folder's name. One that begins as a line or a column would, as in `\nWhat`, is none, and nor is a line
# that follows a file's extension.
_NAME = r"(?![nrt][^a-z]|u[0-9a-fA-F]{4}|(?<=\.[a-z]{3}\\)n)[\w$][\w.$-]++(?:[ ][\w.()-]++(?=\\\w))?+"

# Every shape is matched from its first backslash, since a search for one character is fast.
_SHAPES = re.compile(
    rf"""\\(?:
        (?P<drive>(?<=\b[C-PR-Zcd]:\\){_NAME}(?:\\{_NAME})*+)
      | (?P<share>(?<![^\s"']\\)\0[\w.-]{{2,}}+(?:\\{_NAME}|\\\0[\w$][\w.$-]*+)++)
      | (?P<row_end>(?<=[ ]\\)\0[ ])
      | (?P<command>
            (?:nabla|notin|new(?:command|line|page)|noindent|nonumber|rho|right(?:arrow)?|rangle|rceil|rfloor
                |theta|times|tilde|tfrac|triangle)(?![a-zA-Z])
          | (?:text(?:bf|it|rm|sc|sf|tt)?|ref)\{{
        )
      | (?P<short_command>(?<=[ $]\\)(?:neq?|nu|tan|tau|to)(?![a-zA-Z]))
      | (?P<boundary>(?<!\w\\)b[\w(\[](?:[^\\]|\\[^bn]){{0,60}}\\b)
      | (?P<rare>(?<!\\b\\)[bf][^\W\d_]++)
    )""",
    re.VERBOSE,
)
# After a label such as `Plan C:`, a line break is likelier than a folder, unless more of a path follows.
_MAY_BE_FOLDERS = re.compile(r"\\te?mp\b|\\[^nt]|[^:]{0,200}\.\w|\\t[^:\\]{1,200}\\[^n]|\\n[^:]{0,200}\\[^n]")
_SURELY_FOLDERS = re.compile(r"\A\\te?mp\b|\\[bfr]")
_FOLDERS_AND_FILE = re.compile(r"(?:\\[^\\.]++(?=\\))++\\[^\\]+\.\w{1,5}\.?")
_WORD_WITH_BACKSLASHES = re.compile(rf"(?<![\w\\.$-])[\w.$-]++(?:\\{_NAME})++")
_RARE_BEFORE_LETTER = re.compile(r"\\[bfr][a-z]")
_RELATIVE_FILE = re.compile(r"(?=.*\\[bfr]).*\.\w{1,5}\.?")
_BETWEEN_SPACES = re.compile(r" \\(?:neq|tan|tau|to)\b")
_IN_DOLLARS = re.compile(r"\$[^$]++\$")
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_FROM_HERE = re.compile(rf"(?:\.\.?|%\w++%)(?:\\{_NAME})++")
_EXTENSION = re.compile(r"\.\w{1,5}\Z")
# In a string that was not escaped, these are commands, folders and accents. A line break seldom follows a space.
_MORE_RAW = re.compile(r"""(?<=[ $])\\n[a-z]++|(?<=.)(?<!\\[nt])\\[rt][a-z]++|\w\\"\w""")
_LETTERS = re.compile(r"[^\W\d_]*+")
_INDENT = ("\\n", "\\t")


@dataclass(frozen=True, slots=True)
class Doubts:
    """What is in doubt in one string."""

    words: list[range]
    """The parts of the body whose escapes may be meant as they are written. They are in order, and do not overlap."""
    are_telling: bool = False
    """Whether their shape alone shows that the string was not escaped, so that no evidence is needed."""


def doubts_in(body: str) -> Doubts:
    if "\\" not in body:
        return Doubts([])
    if is_likely_path(body) or (_FROM_HERE.fullmatch(body) and _EXTENSION.search(body)):
        return Doubts([range(len(body))], are_telling=True)

    masked = _masked(body)
    shapes = [shape for shape in _SHAPES.finditer(masked) if _is_doubtful(shape)]
    paths = _relative_paths(masked)
    words = paths + [_word_of(shape) for shape in shapes]
    if _PAIR in masked:
        if has_illegal_escape(body):  # The model did not escape this string, so a pair may be two backslashes.
            words += [range(*pair.span()) for pair in re.finditer(re.escape(_PAIR), masked)]
        return Doubts(_merged(words))

    are_telling = bool(paths) or any(map(_is_telling, shapes)) or (bool(shapes) and _is_formula(body))
    if are_telling:
        words += [_escaped_word(body, start) for start in meant_as_written(body)]
        words += [range(*word.span()) for word in _MORE_RAW.finditer(body)]
    return Doubts(_merged(words), are_telling)


def _masked(text: str) -> str:
    return text.replace("\\\\", _PAIR)


def _is_doubtful(shape: re.Match[str]) -> bool:
    if shape.lastgroup != "drive":
        return True
    # Someone who types `D:\tools` does not mean a tab, so that is worth a look at the messages.
    return shape[0].startswith("\\t") or bool(_MAY_BE_FOLDERS.match(shape.string, shape.start()))


def _is_telling(shape: re.Match[str]) -> bool:
    if shape.lastgroup == "drive":
        return bool(_SURELY_FOLDERS.search(shape[0])) or _is_file_in_one_line(shape)
    if shape[0] == "\\text{":  # A build script may indent its `ext{` with a tab.
        return not shape.string.endswith(_INDENT, 0, shape.start())
    return shape.lastgroup != "short_command"


def _is_file_in_one_line(path: re.Match[str]) -> bool:
    r"""As in `type C:\new\table.txt`. Among other lines, or with only `\n`, it could be a label and a list."""
    has_other_lines = path.string.find("\\n", 0, path.start()) >= 0 or path.string.find("\\n", path.end()) >= 0
    return "\\t" in path[0] and bool(_FOLDERS_AND_FILE.fullmatch(path[0])) and not has_other_lines


def _is_formula(body: str) -> bool:
    r"""A short command such as `\to` could be a tab and a letter, so it counts only in one line that is all TeX."""
    if not all(TEX_COMMAND.match(body, escape.start()) for escape in _ESCAPE.finditer(body)):
        return False
    return bool(_BETWEEN_SPACES.search(body)) or any("\\" in math for math in _IN_DOLLARS.findall(body))


def _relative_paths(masked: str) -> list[range]:
    r"""As in `src\bin\run.bat`. With only `\n` and `\t` it could be a list of files."""
    if not _RARE_BEFORE_LETTER.search(masked):
        return []
    words = _WORD_WITH_BACKSLASHES.finditer(masked)
    return [range(*word.span()) for word in words if _RELATIVE_FILE.fullmatch(word[0])]


def _word_of(shape: re.Match[str]) -> range:
    """The shape, with what it needs before its first backslash."""
    lead = {"drive": len("C:"), "row_end": 1, "short_command": 1}.get(shape.lastgroup or "", 0)
    return range(shape.start() - lead, shape.end())


def _escaped_word(body: str, start: int) -> range:
    """An escape and the letters after it. A space before it is included, since many lines begin with `e` or `u`."""
    letters = _LETTERS.match(body, start + 2)
    end = letters.end() if letters else start + 2
    if body[start + 1] in "nt" and body.endswith(" ", 0, start):
        return range(start - 1, end)
    return range(start, end)


def _merged(words: list[range]) -> list[range]:
    merged: list[range] = []
    for word in sorted(words, key=lambda word: word.start):
        if merged and word.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, word.stop))
        else:
            merged.append(word)
    return merged
