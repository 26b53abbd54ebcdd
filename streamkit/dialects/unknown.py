"""Finds markup that no dialect knows in a finished text. HTML, XML and code are none."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from streamkit.dialects.characters import QUOTATION_MARKS
from streamkit.dialects.dialect import Dialect, Unmarked
from streamkit.dialects.reasoning import BLOCKS, ENDINGS, tags_among
from streamkit.markdown import without_code
from streamkit.request import Request, text_of

_TOKENS = "\0".join((*ENDINGS, *(opener for block in BLOCKS for opener in block.openers)))
_MOST_LOOKED_AT = 2000
_SIGN = re.compile(r"[<\[@%>«⟦]")
_QUOTES = frozenset(QUOTATION_MARKS)

_CANDIDATE = re.compile(
    r"""<(?<!\w<)(?P<inner>[^\s<>|｜]{1,40}[|｜][^\s<>]{1,60})>  # <ns|call>, but not List<a|b>
    | (?P<token></?[|｜][^\s<>]{1,60}> | <[\w:]{1,40}[|｜]>)      # <|call|>, <|call>, <call|>
    | <(?P<tag>[A-Za-z_][\w:.-]{0,60})(?P<attributes>[\s=][^<>]{0,200})?>
    | \[(?<![\w\]]\[)(?P<word>[A-Z][A-Z_]{2,40})(?:[:=\s][^\[\]\n]{0,200})?\](?![(\[])
    | (?P<sigil>(?:@@|%%|>>>|\[\[|«|⟦)[A-Za-z_]{2,30}+[^\w\s{(]{0,3}+)  # @@run, [[call]], «call»""",
    re.VERBOSE,
)
_OF_A_MODEL = re.compile(
    r"(?:tool|function)s?[_:.-]?(?:call|use|request|invo)|(?:^|[_:])think(?:ing)?(?:$|[_:])|^(?:start|end)_of_",
    re.IGNORECASE,
)
_JSON_CALL = r"""\{\s*+["']\w{0,20}(?:name|tool|function)["']\s*+:[^{}]{1,120}["'](?:arg|param|input)\w*+["']\s*+:"""
_CALL_FOLLOWS = re.compile(rf"""\s*+\[?\s*+(?:{_JSON_CALL}|[A-Za-z_][\w.-]{{0,80}}\s*+\{{")""")
_FIRST_NAME = re.compile(r"""\s*+\[?\s*+(?:\{\s*+["'](?:\w++["']\s*+:\s*+["'])?)?([\w.-]{1,80})["']?\s*+[({<\[,:]""")
_NAME = re.compile(r"[\w.-]+")
# The elements in which a page or a document would put a function's name.
_ELEMENTS = re.compile(
    r"a|b|i|p|q|u|h[1-6]|t[dh]|d[dt]|li|em|br|tt|div|pre|var|kbd|code|samp|span|mark|input|label|title|option|button"
    r"|script|strong|section|summary|caption|textarea|name|item|key|value|string|term|entry",
    re.IGNORECASE,
)


def unknown_markup(text: str, request: Request, dialects: Iterable[Dialect]) -> list[str]:
    """Each kind once, in order. What the request itself holds was asked for, and is none."""
    if not any(_suspects(text, request.tools)):  # most text has none, and then its code need not be found
        return []
    prose = without_code(text)
    known = [_TOKENS]
    for dialect in dialects:
        known += (*dialect.markers, *dialect.closers)
        if not isinstance(dialect, Unmarked):
            for marker in tags_among(dialect.markers):
                prose = prose.partition(marker)[0]  # the rest is a known dialect's, which has notices of its own
    suspects = dict(_suspects(prose, request.tools))
    if not suspects:
        return []
    asked = [text_of(message) for message in request.messages if message.get("role") != "assistant"]
    familiar = "\0".join([*known, *asked])
    return [shown for shown, beginning in suspects.items() if beginning not in familiar]


def _suspects(prose: str, tools: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each as a notice shows it, without its values, and by how it begins."""
    for match in islice(_candidates(prose), _MOST_LOOKED_AT):
        if _is_quoted(match):
            continue
        written = match[0]
        name = match["tag"] or match["word"]
        if match["sigil"]:
            if _opens_a_call(match, tools):
                yield written, written
        elif not name:
            is_closer = "/" in written[:3]
            if not is_closer and (match["token"] or _OF_A_MODEL.search(written.replace("|", ":")[1:-1])):
                yield written, written
        elif _OF_A_MODEL.search(name) or (not _ELEMENTS.fullmatch(name) and _opens_a_call(match, tools)):
            opener = written[: 1 + len(name)]
            has_values = len(written) > len(opener) + 1
            shown = f"{opener} …{written[-1]}" if has_values else written
            yield shown, written[: len(opener) + 1]


def _is_quoted(match: re.Match[str]) -> bool:
    before = match.string[match.start() - 1 : match.start()]
    after = match.string[match.end() : match.end() + 1]
    return before in _QUOTES and after in _QUOTES


def _candidates(prose: str) -> Iterator[re.Match[str]]:
    """As `finditer`, which would try every branch at every character."""
    position = 0
    while sign := _SIGN.search(prose, position):
        match = _CANDIDATE.match(prose, sign.start())
        position = (match or sign).end()
        if match:
            yield match


def _opens_a_call(match: re.Match[str], tools: Collection[str]) -> bool:
    following = _FIRST_NAME.match(match.string, match.end())
    names = _NAME.findall(match[0])
    if following:
        names.append(following[1])
    return any(name in tools for name in names) or bool(_CALL_FOLLOWS.match(match.string, match.end()))
