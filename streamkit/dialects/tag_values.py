"""Finds where a value between tags ends.

These dialects have no quoting. A value may hold any tag, as an XML file does, and the model may forget its closer.
So the reading in which every tag is in order comes first. A closer is taken to be missing only if there is no such
reading, and where the value could then end in two places, the call is broken.
"""

import re
from collections.abc import Set

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.dialects.markup import MARKUP_WORDS, Markup
from streamkit.dialects.tag_clues import Clues, Opener
from streamkit.dialects.tags import Tags

_MOST_SPARE_CLOSERS = 3
_MOST_INTERRUPTED_CALLS = 3
_LONGEST_CLOSER = 64
_ANY_MARKUP_WORD = "|".join(MARKUP_WORDS)
_HALF_CLOSER = re.compile(rf"(?:</(?:{_ANY_MARKUP_WORD})\w*|(?<=\n)/(?:{_ANY_MARKUP_WORD})\w*>)\s*\Z")
_LAST_CLOSER = re.compile(rf"</([^<>\s]{{1,{_LONGEST_CLOSER}}})>\s*")
_SPACE_AND_WORD = re.compile(r" +\w")


class ValueReader:
    """Reads one value, from just after its opening tag to just after its closer."""

    def __init__(self, tags: Tags, markup: Markup, *, opened_at: int, key: str, keys: Set[str], owed: Set[str]) -> None:
        """`keys` are the tool's parameters, and `owed` are those of them that the call has not given yet."""
        self._tags, self._markup, self._text, self._key, self._keys = tags, markup, markup.text, key, keys
        self._clues = Clues(tags, markup, opened_at=opened_at, owed=owed if keys else None)
        self._start = markup.position
        self._open: list[tuple[Opener, int]] = []
        """The openers inside the value that are still open, each with its position."""
        self._open_parameters = 0
        self._in_quoted_call = False
        self._interrupted: set[int] = set()
        """The positions of the quoted parameters in which a further call began."""
        self._is_doubtful = False
        """Whether the latest closer could be the value's own as well as that of a parameter inside it."""
        self._closer: re.Match[str] | None = None
        """The value's closer, unless a better one follows."""
        self._next_parameter: int | None = None
        """Where the value ends if its closer is missing."""
        self._call_ends: list[tuple[int, int]] = []
        """The spans of the tags at which it ends if its closer is missing and no parameter follows."""

    def read(self) -> str:
        markup, tags = self._markup, self._tags
        if tags.cdata and markup.accept("<![CDATA["):
            text = markup.until("]]>")
            markup.expect(*tags.closers)
            return text
        while tag := tags.pattern.search(self._text, markup.position):
            markup.position = tag.end()
            if self._is_settled_by(tag):
                return self._value()
        if markup.cut or not markup.ended or not (self._has_possible_end or self._call_ends):
            raise NotYet
        markup.position = len(self._text)
        return self._value()

    @property
    def _has_possible_end(self) -> bool:
        return self._closer is not None or self._next_parameter is not None

    def _is_settled_by(self, tag: re.Match[str]) -> bool:
        """Take note of a tag. This method and those that it calls say whether the value's end is now known."""
        if tag[0] in self._tags.closers:
            return self._at_inner_closer(tag) if self._open else self._at_closer(tag)
        if tag[0] in self._tags.openers:
            return self._at_opener(tag.start())
        if tag[0] in self._tags.keyless_openers:
            if not self._clues.is_named(tag.start()):
                self._open.append((Opener.FOREIGN, tag.start()))
            return False
        if tag[0] in self._tags.call_ends:
            return self._at_call_end(tag.start())
        return self._at_call_opener(tag.start())

    def _at_closer(self, closer: re.Match[str]) -> bool:
        """A closer that nothing in the value opens is the value's own, if the call goes on after it."""
        clues, tags = self._clues, self._tags
        if not clues.call_goes_on(in_quoted_call=self._in_quoted_call):
            return False
        ends_xml = clues.ends_xml(closer.start())
        if ends_xml and clues.element_follows(in_quoted_call=self._in_quoted_call, unless_owed=True):
            return False
        is_last = not self._markup.peek(*tags.openers, *tags.slips)
        # Models often write their closers twice, so only words or XML show that the value lists them.
        if is_last and clues.closer_comes_later(needs_words=not ends_xml):
            self._closer = self._next_parameter = None
            return False
        self._closer = closer
        return True

    def _at_inner_closer(self, closer: re.Match[str]) -> bool:
        """Match a closer with the latest opener. It is the value's own after all if no other one follows."""
        clues, (kind, opened_at) = self._clues, self._open[-1]
        call_goes_on = clues.call_goes_on(in_quoted_call=self._in_quoted_call)
        if kind is Opener.PARAMETER:
            self._close_parameter(opened_at, call_goes_on=call_goes_on)
            return False
        self._open.pop()
        if kind is Opener.QUOTED or not call_goes_on or self._open_parameters or self._has_possible_end:
            return False
        if clues.element_follows(in_quoted_call=self._in_quoted_call, unless_owed=False):
            return False
        is_framed = self._tags.framed and self._text.startswith(("\n", "\r\n"), self._start)
        if kind is Opener.FOREIGN and is_framed and not clues.opens_line(closer.start()):
            self._is_doubtful = True  # The value's own closer would have a line to itself.
            return False
        self._closer = closer
        # A foreign tag has no neighbour in the family's own spelling, so such a tag begins the next parameter.
        return kind is Opener.FOREIGN and clues.own_opener_follows()

    def _close_parameter(self, opened_at: int, *, call_goes_on: bool) -> None:
        is_in_sentence = not call_goes_on and _SPACE_AND_WORD.match(self._text, self._markup.position)
        if is_in_sentence and self._clues.opens_line(opened_at):
            return
        self._open.pop()
        self._open_parameters -= 1
        self._is_doubtful = call_goes_on
        if not call_goes_on and self._has_possible_end:  # Text follows, so these were no parameters of the call.
            self._closer = self._next_parameter = None
            self._is_doubtful = True

    def _at_opener(self, position: int) -> bool:
        key = self._clues.key_that_follows()
        kind = self._clues.kind_of(position, key, in_quoted_call=self._in_quoted_call)
        if kind is Opener.PARAMETER:
            # Parameters do not nest. To read on from each of many that lack their closers would take quadratic time.
            if self._open_parameters and self._has_possible_end:
                return True
            is_known = key in self._keys or not self._keys
            is_first = not (self._has_possible_end or self._is_doubtful or self._open_parameters or self._call_ends)
            if is_known and is_first and self._clues.is_spelt_alike(position):
                self._next_parameter = position
            self._open_parameters += 1
        if kind is not None:
            self._open.append((kind, position))
        return False

    def _at_call_end(self, position: int) -> bool:
        while self._markup.accept(*self._tags.call_ends):
            pass
        if self._has_possible_end:
            if not self._clues.closer_comes_later(needs_words=False):
                return True
            self._closer = self._next_parameter = None
        if self._in_quoted_call:
            self._in_quoted_call = False
            self._open.clear()
            self._open_parameters = 0
        else:
            self._call_ends.append((position, self._markup.position))
        return False

    def _at_call_opener(self, position: int) -> bool:
        follows_call_end = self._call_ends and not self._clues.has_words(self._call_ends[-1][1], position)
        if self._has_possible_end or follows_call_end:
            return True
        if self._open and self._open[-1][0] is Opener.QUOTED:
            self._interrupted.add(self._open[-1][1])
            # No value quotes that deeply. The model begins call after call, and each would be read to the text's end.
            if len(self._interrupted) > _MOST_INTERRUPTED_CALLS:
                raise NotMine
        # After an end and some words it may be a further call, which the lack of a closer will then show.
        self._in_quoted_call = True
        return False

    def _value(self) -> str:
        if self._closer is not None:
            self._markup.rewind(self._closer.end())
            return self._without_spare_closers(self._closer.start())
        if self._next_parameter is not None:
            return self._unclosed(self._next_parameter)
        if self._is_doubtful or self._open_parameters or len(self._call_ends) > 1:
            raise NotMine
        return self._unclosed(self._call_ends[0][0])

    def _without_spare_closers(self, end: int) -> str:
        """A closer that the model wrote twice is no part of the value. One that ends a piece of XML is."""
        whole = kept = self._text[self._start : end]
        for _ in range(_MOST_SPARE_CLOSERS):
            if not kept.rstrip().endswith(self._tags.closers):
                break
            last = max(kept.rfind(closer) for closer in self._tags.closers)
            if kept.endswith(" ", 0, last) and self._clues.is_named(self._start + last):
                break
            kept = kept[:last]
        if kept == whole or not kept.strip():
            return whole
        openers = (*self._tags.openers, *(closer.replace("</", "<") for closer in self._tags.closers))
        has_opener = any(opener.rstrip() in kept for opener in openers)
        return whole if has_opener or self._clues.ends_xml(self._start + len(kept)) else kept

    def _unclosed(self, end: int) -> str:
        """The text of a value that has no closer, without whatever stands in its place."""
        self._markup.rewind(end)
        text = self._text[self._start : end]
        last_tag = _LAST_CLOSER.fullmatch(text, max(text.rfind("</"), 0))
        if last_tag and f"<{last_tag[1]}" not in text:
            is_misspelt_closer = last_tag[1] == self._key or any(word in last_tag[1] for word in MARKUP_WORDS)
            if not is_misspelt_closer:
                raise NotMine  # It could be the value's own last tag, or stand in for the closer.
            return text[: last_tag.start()]
        if half := _HALF_CLOSER.search(text, max(len(text) - _LONGEST_CLOSER, 0)):
            return text[: half.start()]
        if self._tags.framed:
            return text
        return text.removesuffix("\n")  # That newline only begins the next tag's line.
