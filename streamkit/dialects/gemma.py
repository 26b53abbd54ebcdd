"""Gemma 4, FunctionGemma, and the tags that Gemini leaks.

<|tool_call>call:tide{days:2,port:<|"|>Brest<|"|>}<tool_call|>
call:tide{days:2,port:Brest}                       with the special tokens stripped
<call:default_api:tide{days:2,port:Brest}/>
"""

import re
from contextlib import suppress
from typing import Any

from streamkit.arguments.cursor import NotMine, NotYet, TooDeep
from streamkit.arguments.lenient import QUOTE_TOKENS, Reader, put
from streamkit.arguments.schema import Schema
from streamkit.dialects.dialect import Call, Dialect, Place, Unmarked
from streamkit.dialects.markup import Markup
from streamkit.jsontext import Json

_CLOSERS = ("<tool_call|>", "<end_function_call>", "<turn|>", "<|tool_response>", "</call>")
_BRACKETS = {"{": "}", "(": ")", "[": "]"}
_KEY = re.compile(r"[\w.$-]*")
_NAMESPACE_ATTRIBUTE = re.compile(r"[\w:]*")
_LANDMARK = re.compile(r"[,{}()\[\]/<]")
_TIGHT_PAIR = re.compile(r",[\w.$-]+:\S")
_BRACE = re.compile(r"[{}]")
_NAME_BEFORE = re.compile(r"[\w.:-]*\Z")


class _Pairs:
    """Reads `key:value` pairs. Where strings have lost their quotes, only the schema's keys can part them."""

    def __init__(self, markup: Markup) -> None:
        self._markup, self._reader = markup, Reader(markup)
        self._had_bare_text = False
        self._separator = ""
        """What followed the latest key: `:` or `=`, perhaps with a space."""

    def read(self, closer: str) -> Json | str:
        markup = self._markup
        start = markup.position
        try:
            members = self._members(markup.schema, closer, 1)
            if self._had_bare_text and closer == "}":
                self._check_brace_was_last()
        except (NotYet, NotMine) as fault:
            return "{" + markup.broken(start, self._reader.last_string, fault)
        return members

    def _members(self, schema: Schema, closer: str, depth: int) -> Json:
        markup = self._markup
        members: Json = {}
        while not markup.accept(closer):
            key, self._separator = self._key()
            if not key:
                raise markup.mismatch()
            markup.opened = True
            put(members, key, self._value(schema.member(key), closer, depth, schema))
            if not (markup.accept(",") or markup.peek(closer) or closer == "/>"):
                raise markup.mismatch()
            if closer == "/>" and markup.accept(">"):
                break
        return members

    def _key(self) -> tuple[str, str]:
        """A key and its separator, or nothing and no move."""
        markup, start = self._markup, self._markup.position
        quote = markup.accept(*QUOTE_TOKENS, '"', "'")
        markup.skip_space()
        key = markup.run(_KEY)
        if key and (not quote or markup.accept(quote)) and (separator := markup.accept(":", "=")):
            return key, separator + markup.peek(" ", tight=True)
        markup.position = start
        return "", ""

    def _value(self, schema: Schema, closer: str, depth: int, parent: Schema | None) -> Any:
        markup = self._markup
        if markup.peek(*QUOTE_TOKENS):
            return self._reader.string()
        if markup.peek('"', "'") and (quoted := self._quoted(closer, parent)) is not None:
            return quoted
        opener = markup.peek("{", "[")
        if not (opener and schema.allows("object" if opener == "{" else "array")):
            return self._unquoted(schema, closer, parent)
        if depth >= markup.max_depth:
            raise TooDeep
        markup.accept(opener)
        if opener == "{":
            return self._members(schema, "}", depth + 1)
        items: list[Any] = []
        while not markup.accept("]"):
            items.append(self._value(schema.item(len(items)), "]", depth + 1, None))
            if not (markup.accept(",") or markup.peek("]")):
                raise markup.mismatch()
        return items

    def _quoted(self, closer: str, parent: Schema | None) -> str | None:
        """A value in plain quotes; None when the quotes are only part of an unquoted one."""
        markup, start = self._markup, self._markup.position
        try:
            text = self._reader.string()
        except NotYet:
            if markup.cut or not markup.ended:
                raise
        else:
            if closer == "/>" or markup.at_end() or markup.peek(closer, *_CLOSERS) or self._pair_follows(parent):
                return text
        markup.position = start
        return None

    def _pair_follows(self, parent: Schema | None) -> bool:
        """Whether a comma comes next that ends a value. In an array, every one does."""
        markup, start = self._markup, self._markup.position
        try:
            if not markup.accept(","):
                return False
            if parent is None or markup.peek("}"):
                return True
            spaced = markup.skip_space()
            key, separator = self._key()
            # Where pairs are written `key:value`, neither `,timeout=5` nor `, limit: 50` begins one.
            if separator[:1] != self._separator[:1] or (spaced and len(separator) > len(self._separator)):
                return False
            return key in parent.keys if parent.keys else bool(key and not spaced)
        finally:
            markup.position = start

    def _unquoted(self, schema: Schema, closer: str, parent: Schema | None) -> Any:
        markup, start, nesting = self._markup, self._markup.position, 0
        opener = next((o for o, c in _BRACKETS.items() if c == closer), None)
        # No number or literal holds a comma, so there any key will do.
        splitter = parent if parent is None or schema.allows("string") else Schema(None)
        while landmark := _LANDMARK.search(markup.text, markup.position):
            markup.position = end = landmark.start()
            if markup.accept(*QUOTE_TOKENS, tight=True):  # only the opening token was lost
                return markup.text[start:end]
            if markup.peek(*_CLOSERS, tight=True):
                raise NotMine
            if markup.peek(closer, tight=True):
                if not nesting:
                    break
                nesting -= 1
            elif landmark[0] == opener:
                nesting += 1
            elif not nesting and landmark[0] == "," and any(map(self._pair_follows, {parent, splitter})):
                break
            markup.position += 1
        else:
            raise NotYet
        text = markup.text[start : markup.position]
        if parent is None:
            text = text.strip()
        elif text[:1] == " " and not text[1:2].isspace() and not _TIGHT_PAIR.match(markup.text, markup.position):
            text = text.strip()  # the pairs are spaced out, as in `a: b, c: d`
        value = schema.typed(text, markup.max_depth)
        self._had_bare_text |= isinstance(value, str)
        return value

    def _check_brace_was_last(self) -> None:
        """A brace in an unquoted value ends it early, and then a later brace closes nothing."""
        markup, nesting = self._markup, 0
        if markup.peek(*_CLOSERS, "/>"):
            return
        for brace in _BRACE.finditer(markup.text, markup.position):
            if brace[0] == "}":
                if not nesting:
                    markup.position = brace.end()
                    raise NotMine
                nesting -= 1
                continue
            before = _NAME_BEFORE.search(markup.text[max(markup.position, brace.start() - 128) : brace.start()])
            if before and ("call:" in before[0] or markup.tools.resolve(before[0])):
                return
            nesting += 1
        if not markup.ended:
            raise NotYet


def read_arguments(markup: Markup) -> Json | str:
    """Arguments in braces or round brackets, as Gemma's pairs or as JSON."""
    start = markup.position
    opener = markup.expect("{", "(")
    if opener == "{" and markup.peek('"', "'"):
        markup.position = start
        return markup.json()
    markup.opened |= markup.marked
    return _Pairs(markup).read(_BRACKETS[opener])


def _read_call(markup: Markup) -> list[Call]:
    markup.accept("call:", ":")
    name = markup.name()
    return [Call(name, {} if markup.peek(*_CLOSERS) else read_arguments(markup))]


def _read_stripped(markup: Markup) -> list[Call]:
    """`call:` is also a word, so nothing may stand between it, the name and the bracket."""
    if markup.skip_space():
        raise NotMine
    name = markup.name()
    if not markup.peek("{", "(", tight=True):
        raise NotMine
    return [Call(name, read_arguments(markup))]


def _read_name_and_braces(markup: Markup) -> list[Call]:
    name = markup.declared_name()
    if not markup.peek("{", tight=True):
        raise NotMine
    return [Call(name, read_arguments(markup))]


def _read_gemini_tag(markup: Markup) -> list[Call]:
    name = markup.name()
    arguments = _read_gemini_arguments(markup)
    markup.accept(f"</{markup.marker[1:]}{name}>")
    return [Call(name, arguments)]


def _read_gemini_arguments(markup: Markup) -> Json | str:
    if markup.peek("{", "("):
        arguments = read_arguments(markup)
        markup.accept("/>", ">")
        return arguments
    while markup.accept("xmlns"):
        markup.run(_NAMESPACE_ATTRIBUTE)
        markup.expect("=")
        with suppress(NotMine):
            Reader(markup).string()
    return read_arguments(markup) if markup.accept(">") else _Pairs(markup).read("/>")


DIALECTS = (
    Dialect("gemma", ("<|tool_call>", "<start_function_call>", "<call>"), _read_call, closers=_CLOSERS),
    Dialect("gemma", ("call:",), _read_stripped, closers=_CLOSERS),
    Unmarked("gemma", (), _read_name_and_braces, closers=_CLOSERS, place=Place.SENTENCE),
    Dialect(
        "gemini",
        ("<call:", "<default_api:", "<function:"),
        _read_gemini_tag,
        closers=("</default_api:call>", "</call>"),
    ),
)
