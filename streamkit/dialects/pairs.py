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
from streamkit.arguments.untyped import typed
from streamkit.dialects.markup import Markup, Pairs, arguments_from, members_from
from streamkit.dialects.reasoning import ENDINGS
from streamkit.jsontext import Json

CLOSERS = ("<tool_call|>", "<end_function_call>", "<turn|>", "</call>")

_ENDS = (*CLOSERS, "<|tool_response>")
_TOKEN_MARKERS = ("<|tool_call>", "<start_function_call>")
_TAG_END = "/>"
_OPENER_OF = {"}": "{", ")": "(", "]": "["}
_PLAIN_KEY = re.compile(r"[\w.$-]*")
_ANY_KEY = re.compile(r"""[^:=,{}()<>"'\n]*""")
_NAMESPACE_ATTRIBUTE = re.compile(r"[\w:]*")
_MAY_END_VALUE = re.compile(r"[,{}()\[\]/<]")
_TIGHT_PAIR = re.compile(r",[\w.$-]+:\S")
# A plain quote stands in for the closing token, and is the last quote of any kind.
_TOKEN_THEN_QUOTE = re.compile(r'<\|"\|>([^"\\]*+)"(?=[,}][^"]*+\Z)')
_BRACE = re.compile(r"[{}]")
_LAST_NAME = re.compile(r"(?<![\w.:-])[\w.:-]*+\Z")
_LONGEST_NAME = 128


def read_arguments(markup: Markup) -> Json | str:
    """Read arguments in braces or round brackets, as Gemma's pairs or as JSON."""
    if markup.marked and markup.peek(*_ENDS):
        return {}
    start = markup.position
    opener = markup.expect("{", "(")
    if opener == "{" and markup.peek('"', "'"):
        markup.position = start
        return markup.json()
    if markup.marked:
        markup.opened = True
    return _PairReader(markup).read("}" if opener == "{" else ")")


def read_tag_arguments(markup: Markup) -> Json | str:
    """Read the rest of Gemini's tag, and its closer. The arguments stand inside the tag or after it."""
    if markup.peek("{", "("):
        arguments = read_arguments(markup)
        markup.accept(_TAG_END, ">")
    else:
        _skip_namespaces(markup)
        arguments = read_arguments(markup) if markup.accept(">") else _PairReader(markup).read(_TAG_END)
    markup.accept(f"</{markup.marker[1:]}{markup.named}>")
    return arguments


def _skip_namespaces(markup: Markup) -> None:
    while markup.accept("xmlns"):
        markup.run(_NAMESPACE_ATTRIBUTE)
        markup.expect("=")
        with suppress(NotMine):
            Reader(markup).string()


class _PairReader:
    """Reads `key:value` pairs. Where strings have lost their quotes, only the schema's keys can part them.

    In its methods, `closer` ends the object or array that is being read. `parent` is the schema of that object,
    and is None in an array.
    """

    def __init__(self, markup: Markup) -> None:
        self._markup, self._reader = markup, Reader(markup)
        self._has_tokens = markup.marker in _TOKEN_MARKERS
        """Whether the special tokens are intact, so that every string should have its quotes."""
        self._had_bare_text = False
        self._separator = ""
        """What followed the latest key: `:` or `=`, perhaps with a space."""

    def read(self, closer: str) -> Json | str:
        markup, start = self._markup, self._markup.position
        try:
            pairs = self._pairs(markup.schema, closer, depth=1)
            if self._had_bare_text and closer == "}":
                _check_brace_was_last(markup)
        except (NotYet, NotMine) as fault:
            return "{" + markup.broken(start, self._reader.last_string, fault)
        return arguments_from(pairs)

    def _pairs(self, schema: Schema, closer: str, depth: int) -> Pairs:
        markup = self._markup
        pairs: Pairs = []
        while not markup.accept(closer):
            key, self._separator = self._key(_ANY_KEY)
            if not key:
                raise markup.mismatch()
            markup.opened = True
            pairs.append((key, self._value(schema.member(key), closer, depth, parent=schema)))
            had_comma = markup.accept(",")
            if closer == _TAG_END:  # Attributes need no commas, and their tag may lack its slash.
                if markup.accept(">"):
                    break
            elif not (had_comma or markup.peek(closer)):
                raise markup.mismatch()
        return pairs

    def _items(self, schema: Schema, depth: int) -> list[Any]:
        markup = self._markup
        items: list[Any] = []
        while not markup.accept("]"):
            items.append(self._value(schema.item(len(items)), "]", depth, parent=None))
            if not (markup.accept(",") or markup.peek("]")):
                raise markup.mismatch()
        return items

    def _key(self, characters: re.Pattern[str]) -> tuple[str, str]:
        """Read a key and its separator. If none comes next, both are empty and the cursor stays."""
        markup, start = self._markup, self._markup.position
        quote = markup.accept(*QUOTE_TOKENS, '"', "'")
        markup.skip_space()
        if quote in QUOTE_TOKENS:
            key = markup.until(quote)
        else:
            key = markup.run(characters).rstrip()
            if key and quote and not markup.accept(quote):
                key = ""
        if key and (separator := markup.accept(":", "=")):
            return key, separator + markup.peek(" ", tight=True)
        markup.position = start
        return "", ""

    def _value(self, schema: Schema, closer: str, depth: int, parent: Schema | None) -> Any:
        markup = self._markup
        if markup.peek(*QUOTE_TOKENS):
            return self._between_tokens()
        if markup.peek('"', "'"):
            quoted = self._between_quotes(closer, parent)
            if quoted is not None:
                return quoted
        if self._has_tokens and markup.peek("`"):  # The backticks may be quotes, or part of the value.
            raise NotMine
        opener = markup.peek("{", "[")
        if not (opener and schema.allows("object" if opener == "{" else "array")):
            return self._bare(schema, closer, parent)
        if depth >= markup.max_depth:
            raise TooDeep
        markup.accept(opener)
        if opener == "{":
            return members_from(self._pairs(schema, "}", depth + 1))
        return self._items(schema, depth + 1)

    def _between_tokens(self) -> str | None:
        markup = self._markup
        if markup.ended and not markup.cut and (mixed := _TOKEN_THEN_QUOTE.match(markup.text, markup.position)):
            markup.position = mixed.end()
            return mixed[1]
        return self._reader.string()

    def _between_quotes(self, closer: str, parent: Schema | None) -> str | None:
        """Read a value in plain quotes. It gives None when the quotes are only part of a bare value."""
        markup, start = self._markup, self._markup.position
        try:
            text = self._reader.string() or ""
        except NotYet:
            if markup.cut or not markup.ended:
                raise
            markup.position = start
            return None
        # The quote inside Gemma's token has ended the string, so the token stands in for the closing quote.
        if markup.peek("|>", tight=True) and markup.text.endswith('<|"', 0, markup.position):
            markup.position += len("|>")
            if "\\" in markup.text[start : markup.position]:  # Quotes have escapes, and tokens have none.
                raise NotMine
            return text.removesuffix("<|")
        if closer == _TAG_END or markup.at_end() or markup.peek(closer, *_ENDS) or self._pair_follows(parent):
            return text
        markup.position = start
        return None

    def _bare(self, schema: Schema, closer: str, parent: Schema | None) -> Any:
        """Read a value that has no quotes: a number, a literal, or a string that has lost them."""
        markup, start = self._markup, self._markup.position
        self._move_to_end_of_bare(schema, closer, parent)
        text = markup.text[start : markup.position]
        if markup.accept(*QUOTE_TOKENS, tight=True):  # Only the opening token was lost.
            if text.lstrip().startswith(('"', "'")):  # That quote may stand in for it, or be the value's own.
                raise NotMine
            return text
        if parent is None or self._is_spaced_out(text):
            text = text.strip()
        value = typed(text, schema, markup.max_depth, strings_have_quotes=self._has_tokens)
        if isinstance(value, str):
            self._had_bare_text = True
        return value

    def _move_to_end_of_bare(self, schema: Schema, closer: str, parent: Schema | None) -> None:
        markup, nesting = self._markup, 0
        while found := _MAY_END_VALUE.search(markup.text, markup.position):
            markup.position = found.start()
            if markup.peek(*QUOTE_TOKENS, tight=True):
                return
            if markup.peek(*_ENDS, tight=True):
                raise NotMine
            if markup.peek(closer, tight=True):
                if not nesting:
                    return
                nesting -= 1
            elif found[0] == _OPENER_OF.get(closer):
                nesting += 1
            elif found[0] == "," and not nesting and self._comma_ends(schema, parent):
                return
            markup.position += 1
        raise NotYet

    def _comma_ends(self, schema: Schema, parent: Schema | None) -> bool:
        if self._pair_follows(parent):
            return True
        # No number or literal holds a comma, so after one of those a key that the schema lacks will do too.
        return not schema.allows("string") and self._pair_follows(Schema(None))

    def _is_spaced_out(self, text: str) -> bool:
        """Whether the pairs are written as in `a: b, c: d`, so that the space is no part of the value."""
        has_one_space = text.startswith(" ") and not text[1:2].isspace()
        return has_one_space and not _TIGHT_PAIR.match(self._markup.text, self._markup.position)

    def _pair_follows(self, parent: Schema | None) -> bool:
        """Whether a comma comes next that ends a value. In an array, every one does."""
        markup, start = self._markup, self._markup.position
        try:
            if not markup.accept(","):
                return False
            if parent is None or markup.peek("}"):
                return True
            is_spaced = bool(markup.skip_space())
            key, separator = self._key(_ANY_KEY if parent.keys else _PLAIN_KEY)
        finally:
            markup.position = start
        # Where pairs are written `key:value`, neither `,timeout=5` nor `, limit: 50` begins one.
        has_other_sign = separator[:1] != self._separator[:1]
        is_prose = is_spaced and len(separator) > len(self._separator)
        if has_other_sign or is_prose:
            return False
        if parent.keys:
            return key in parent.keys
        return bool(key) and not is_spaced


def _check_brace_was_last(markup: Markup) -> None:
    """A brace in a bare value ends the arguments early. A later brace that closes nothing gives that away."""
    if markup.peek(*_ENDS, _TAG_END, *ENDINGS):
        return
    nesting, position = 0, markup.position
    for brace in _BRACE.finditer(markup.text, position):
        if brace[0] == "{":
            # The next call makes its own check. To read on past it would take quadratic time.
            if _begins_call(markup, markup.text[position : brace.start()]):
                return
            nesting += 1
        elif nesting:
            nesting -= 1
        else:
            markup.position = brace.end()
            raise NotMine
        position = brace.end()
    if not markup.ended:
        raise NotYet


def _begins_call(markup: Markup, head: str) -> bool:
    """Whether `head`, the text between two braces, shows that the second one opens a call's arguments."""
    if any(marker in head for marker in markup.markers if marker.startswith("<")):
        return True
    if head.endswith(markup.tools.odd_names):
        return True
    name = _LAST_NAME.search(head[-_LONGEST_NAME:])
    return name is not None and ("call:" in name[0] or markup.tools.resolve(name[0]) is not None)
