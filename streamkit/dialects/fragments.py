"""Markup that is no whole call: it was cut, it cannot be read, or a server's parser left it behind."""

import re

from streamkit.arguments.cursor import Cursor, NotYet
from streamkit.dialects.lines import sentence_goes_on
from streamkit.dialects.literals import Literals
from streamkit.dialects.markup import Markup
from streamkit.dialects.reader import DialectTable

_LONGEST_UNREAD, _MOST_BARE_TAGS = 2000, 6
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n\s*\S")


def is_cut_call(markup: Markup) -> bool:
    """Whether the markup that a cut text ends in could have become a call to a declared tool."""
    if markup.named is None:
        return markup.marked and (markup.opened or not markup.marker[0].isalpha())
    if markup.opened:
        return markup.tools.resolve(markup.named) is not None
    begun = markup.named.rpartition(":")[2].removeprefix("functions.")
    return markup.marked and any(name.startswith(begun) for name in markup.tools)


def ends_text(markup: Markup, position: int, literals: Literals, closers: tuple[str, ...]) -> bool:
    """Whether unreadable markup goes on from `position` to the end of the text. It looks only so far."""
    text, limit = markup.text, position + _LONGEST_UNREAD
    tag = literals.find(text, position, min(len(text), limit))
    cursor = Cursor(text, tag if literals.at(text, tag) else min(len(text), limit), ended=markup.ended)
    if not markup.opened and _PARAGRAPH_END.search(text, position, cursor.position):
        return False
    while cursor.position < limit and cursor.accept(*closers, *markup.closers):
        pass
    return cursor.position < limit and cursor.at_end()


def bare_tags_end(cursor: Cursor, table: DialectTable) -> int:
    """Where openers and closers with nothing in them end, if they end the text or are closed; else 0."""
    text, start, tags = cursor.text, cursor.position, table.bracketed
    if not (tags.at(text, start) or (len(text) > start + 1 and tags.may_begin_at(text, start))):
        return 0
    end = start
    for _ in range(_MOST_BARE_TAGS):
        if not cursor.ended and tags.may_begin_at(text, cursor.position):
            raise NotYet
        if not (found := tags.at(text, cursor.position)):
            break
        cursor.position = end = cursor.position + len(found[0])
        cursor.skip_space()
    if cursor.at_end() or (cursor.ended and tags.may_begin_at(text, cursor.position)):
        return len(text)
    return end if text.endswith(table.closers, 0, end) and not sentence_goes_on(cursor, end) else 0
