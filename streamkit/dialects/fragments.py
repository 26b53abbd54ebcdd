"""Markup that is no whole call: it was cut, it cannot be read, or a server's parser left it behind."""

import re

from streamkit.arguments.cursor import Cursor, NotYet
from streamkit.dialects.lines import sentence_goes_on
from streamkit.dialects.literals import Literals
from streamkit.dialects.markup import Markup
from streamkit.dialects.reader import DialectTable

_LONGEST_UNREAD = 2000
_MOST_BARE_TAGS = 6
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n\s*\S")


def is_cut_call(markup: Markup) -> bool:
    """Whether the markup that a cut text ends in could have become a call to a declared tool."""
    if markup.named is None:  # a marker that is a plain word proves nothing until arguments follow it
        return markup.marked and (markup.opened or not markup.marker[0].isalpha())
    if markup.opened:
        return markup.tools.resolve(markup.named) is not None
    begun = markup.named.rpartition(":")[2].removeprefix("functions.")
    return markup.marked and any(name.startswith(begun) for name in markup.tools)


def ends_text(markup: Markup, position: int, literals: Literals, closers: tuple[str, ...]) -> bool:
    """Whether unreadable markup goes on from `position` to the end of the text.

    It looks only so far, since all that it looks at is held back.
    """
    text = markup.text
    limit = position + _LONGEST_UNREAD
    body_end = min(len(text), limit)
    tag = literals.find(text, position, body_end)
    if literals.at(text, tag):
        body_end = tag
    if not markup.opened and _PARAGRAPH_END.search(text, position, body_end):
        return False
    cursor = Cursor(text, body_end, ended=markup.ended)
    while cursor.position < limit and cursor.accept(*closers, *markup.closers):
        pass
    return cursor.position < limit and cursor.at_end()


def bare_tags_end(cursor: Cursor, table: DialectTable) -> int | None:
    """Where the openers and closers end that come next with nothing in them, if they are closed or end the text."""
    text, start, tags = cursor.text, cursor.position, table.bracketed
    is_begun = len(text) > start + 1 and tags.may_begin_at(text, start)
    if not (is_begun or tags.at(text, start)):
        return None
    end = start
    for _ in range(_MOST_BARE_TAGS):
        if not cursor.ended and tags.may_begin_at(text, cursor.position):
            raise NotYet
        found = tags.at(text, cursor.position)
        if not found:
            break
        cursor.position = end = cursor.position + len(found[0])
        cursor.skip_space()
    if cursor.at_end() or (cursor.ended and tags.may_begin_at(text, cursor.position)):
        return len(text)
    if text.endswith(table.closers, 0, end) and not sentence_goes_on(cursor, end):
        return end
    return None


def damaged_closer_ends_line(markup: Markup, position: int) -> bool:
    """Whether the rest of the line is one of the dialect's closers that has lost up to half of its characters."""
    longest = max(map(len, markup.closers), default=0)
    rest, line_break, _ = markup.text[position : position + longest + 1].partition("\n")
    closers = [closer for closer in markup.closers if _can_shrink_to(closer, rest)]
    if closers and not (line_break or markup.ended):
        raise NotYet
    return any(2 * len(rest) >= len(closer) for closer in closers)


def _can_shrink_to(whole: str, rest: str) -> bool:
    """Whether taking characters out of `whole` can leave `rest`."""
    remaining = iter(whole)
    return all(character in remaining for character in rest)
