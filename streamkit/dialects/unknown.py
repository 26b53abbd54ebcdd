"""Finds markup that no dialect knows in a finished text. HTML, XML and code are none."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from streamkit.dialects.dialect import Dialect, Unmarked
from streamkit.dialects.lines import QUOTES
from streamkit.dialects.reasoning import BLOCKS, ENDINGS
from streamkit.request import Request, text_of

_TOKENS = "\0".join((*ENDINGS, *(opener for block in BLOCKS for opener in block.openers)))
_MOST_LOOKED_AT = 2000
_SIGN = re.compile(r"[<\[@%>«⟦]")
_QUOTES = frozenset(QUOTES)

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
# Those in which a page or a document would put a function's name.
_ELEMENTS = re.compile(
    r"a|b|i|p|q|u|h[1-6]|t[dh]|d[dt]|li|em|br|tt|div|pre|var|kbd|code|samp|span|mark|input|label|title|option|button"
    r"|script|strong|section|summary|caption|textarea|name|item|key|value|string|term|entry",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"^[ \t>]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+$.*?(?:^[ \t>]*+(?P=fence)|\Z)"
    r"|(?<!`)(?P<ticks>`{1,2}+)(?!`)[^\n]{1,300}?(?P=ticks)"
    r"|<(?P<element>pre|code)\b.*?(?:</(?P=element)>|\Z)",
    re.MULTILINE | re.DOTALL,
)


def unknown_markup(text: str, request: Request, dialects: Iterable[Dialect]) -> list[str]:
    """Each kind once, in order. What the request itself holds was asked for, and is none."""
    if not any(_suspects(text, request.tools)):
        return []
    prose, known = _CODE.sub(" ", text), [_TOKENS]
    for dialect in dialects:
        known += (*dialect.markers, *dialect.closers)
        for marker in () if isinstance(dialect, Unmarked) else dialect.markers:
            if not marker[0].isalpha():  # from here on it is a known dialect's, which has notices of its own
                prose = prose.partition(marker)[0]
    if not (found := dict(_suspects(prose, request.tools))):
        return []
    familiar = "\0".join([*known, *map(text_of, (m for m in request.messages if m.get("role") != "assistant"))])
    return [shown for shown, written in found.items() if written not in familiar]


def _suspects(prose: str, tools: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each as it is shown, without its values, and by how it begins."""
    for match in islice(_candidates(prose), _MOST_LOOKED_AT):
        if prose[match.start() - 1 : match.start()] in _QUOTES and prose[match.end() : match.end() + 1] in _QUOTES:
            continue  # it is only named
        name = match["tag"] or match["word"]
        if match["sigil"]:
            if _opens_a_call(match, tools):
                yield match[0], match[0]
        elif not name:
            if "/" not in match[0][:3] and (match["token"] or _OF_A_MODEL.search(match[0].replace("|", ":")[1:-1])):
                yield match[0], match[0]
        elif _OF_A_MODEL.search(name) or (not _ELEMENTS.fullmatch(name) and _opens_a_call(match, tools)):
            opener = match[0][: 1 + len(name)]
            yield opener + " …" * (len(match[0]) > len(opener) + 1) + match[0][-1], match[0][: len(opener) + 1]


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
    names = [*_NAME.findall(match[0]), *(following.groups() if following else ())]
    return any(name in tools for name in names) or bool(_CALL_FOLLOWS.match(match.string, match.end()))
