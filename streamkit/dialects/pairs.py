"""Arguments as Gemma's `key:value` pairs.

<|tool_call>call:tide{days:2,port:<|"|>Brest<|"|>}<tool_call|>
call:tide{days:2,port:Brest}                       with the special tokens stripped
<call:default_api:tide{days:2,port:Brest}/>
"""

import re
from contextlib import suppress
from typing import Any

from streamkit.arguments.cursor import NotMine, NotYet, TooDeep
from streamkit.arguments.lenient import QUOTE_TOKENS, Reader
from streamkit.arguments.schema import Schema
from streamkit.dialects.markup import Markup, arguments_from
from streamkit.dialects.reasoning import ENDINGS
from streamkit.jsontext import Json

CLOSERS = ("<tool_call|>", "<end_function_call>", "<turn|>", "</call>")
_ENDS = (*CLOSERS, "<|tool_response>")
_BRACKETS = {"{": "}", "(": ")", "[": "]"}
_KEY = re.compile(r"[\w.$-]*")
_ANY_KEY = re.compile(r"""[^:=,{}()<>"'\n]*""")
_NAMESPACE_ATTRIBUTE = re.compile(r"[\w:]*")
_LANDMARK = re.compile(r"[,{}()\[\]/<]")
_TIGHT_PAIR = re.compile(r",[\w.$-]+:\S")
# A plain quote stands in for the closing token, and is the last quote of any kind.
_TOKEN_THEN_QUOTE = re.compile(r'<\|"\|>([^"\\]*+)"(?=[,}][^"]*+\Z)')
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

    def _members(self, schema: Schema, closer: str, depth: int) -> Json | str:
        markup = self._markup
        pairs: list[tuple[str, Any]] = []
        while not markup.accept(closer):
            key, self._separator = self._key(_ANY_KEY)
            if not key:
                raise markup.mismatch()
            markup.opened = True
            pairs.append((key, self._value(schema.member(key), closer, depth, schema)))
            if not (markup.accept(",") or markup.peek(closer) or closer == "/>"):
                raise markup.mismatch()
            if closer == "/>" and markup.accept(">"):
                break
        if isinstance(members := arguments_from(pairs), str) and depth > 1:
            raise NotMine
        return members

    def _key(self, characters: re.Pattern[str]) -> tuple[str, str]:
        """A key and its separator, or nothing and no move."""
        markup, start = self._markup, self._markup.position
        quote = markup.accept(*QUOTE_TOKENS, '"', "'")
        markup.skip_space()
        key = markup.until(quote) if quote in QUOTE_TOKENS else markup.run(characters).rstrip()
        quote = "" if quote in QUOTE_TOKENS else quote
        if key and (not quote or markup.accept(quote)) and (separator := markup.accept(":", "=")):
            return key, separator + markup.peek(" ", tight=True)
        markup.position = start
        return "", ""

    def _value(self, schema: Schema, closer: str, depth: int, parent: Schema | None) -> Any:
        markup = self._markup
        if markup.peek(*QUOTE_TOKENS):
            is_whole = markup.ended and not markup.cut
            if is_whole and (mixed := _TOKEN_THEN_QUOTE.match(markup.text, markup.position)):
                markup.position = mixed.end()
                return mixed[1]
            return self._reader.string()
        if markup.peek('"', "'") and (quoted := self._quoted(closer, parent)) is not None:
            return quoted
        if markup.peek("`") and markup.marker.startswith("<|"):  # with its tokens intact, no string is bare
            raise NotMine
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
            text = self._reader.string() or ""
        except NotYet:
            if markup.cut or not markup.ended:
                raise
        else:
            markup.peek("|>", tight=True)
            if markup.text[markup.position - 3 : markup.position + 2] in QUOTE_TOKENS:  # a token closes it
                markup.position += 2
                if "\\" in markup.text[start : markup.position]:  # a quote has escapes, and a token has none
                    raise NotMine
                return text[:-2]
            if closer == "/>" or markup.at_end() or markup.peek(closer, *_ENDS) or self._pair_follows(parent):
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
            key, separator = self._key(_ANY_KEY if parent.keys else _KEY)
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
                if markup.text[start:end].lstrip().startswith(('"', "'")):  # which may be the value's own quote
                    raise NotMine
                return markup.text[start:end]
            if markup.peek(*_ENDS, tight=True):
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
        if markup.peek(*_ENDS, "/>", *ENDINGS):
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
    if markup.marked and markup.peek(*_ENDS):
        return {}
    start = markup.position
    opener = markup.expect("{", "(")
    if opener == "{" and markup.peek('"', "'"):
        markup.position = start
        return markup.json()
    markup.opened |= markup.marked
    return _Pairs(markup).read(_BRACKETS[opener])


def read_tag_arguments(markup: Markup) -> Json | str:
    """The rest of Gemini's tag, and its closer."""
    if markup.peek("{", "("):
        arguments = read_arguments(markup)
        markup.accept("/>", ">")
    else:
        while markup.accept("xmlns"):
            markup.run(_NAMESPACE_ATTRIBUTE)
            markup.expect("=")
            with suppress(NotMine):
                Reader(markup).string()
        arguments = read_arguments(markup) if markup.accept(">") else _Pairs(markup).read("/>")
    markup.accept(f"</{markup.marker[1:]}{markup.named}>")
    return arguments
