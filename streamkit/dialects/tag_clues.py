"""What the text around a tag says about it: whether it belongs to the call, or to the value in which it stands."""

import re
from collections.abc import Iterator, Set
from contextlib import contextmanager
from enum import Enum, auto

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.dialects.markup import Markup
from streamkit.dialects.reasoning import ENDINGS
from streamkit.dialects.tags import Tags
from streamkit.tool_names import NAME

_NEARBY = 128
_END_OF_XML = re.compile(r"(?:</[^<>\s]+>|/>|-->|]]>)\s*\Z")
_AFTER_A_WORD_OR_QUOTE = re.compile(r"(?<=[^\s>] )|(?<=[\"'`])")
_LABELLED_TAG = re.compile(r"<([\w.:-]++)=")
_VISIBLE = re.compile(r"\S")


class Opener(Enum):
    """What an opening tag inside a value may be."""

    PARAMETER = auto()
    """It looks like the call's next parameter, so the value's closer may have been left out before it."""
    FOREIGN = auto()
    """It is spelt in another way than the value's own opener."""
    CONTENT = auto()
    """It is named in a sentence, or stands where no parameter would."""
    QUOTED = auto()
    """It belongs to a call that the value quotes."""


class Clues:
    """Answers questions about the tags in one value. The cursor stands just after the tag, and is left there."""

    def __init__(self, tags: Tags, markup: Markup, *, opened_at: int, owed: Set[str] | None) -> None:
        """`owed` are the tool's parameters that the call has not given yet. It is None if the tool names none."""
        self._tags, self._markup, self._text, self._owed = tags, markup, markup.text, owed
        self._start = markup.position
        self._spelling = self._spelling_at(opened_at)
        self._indent = self._indent_of(opened_at)
        # What earlier questions have found is kept, so that a value with many tags is still searched only once.
        self._later_closer: int | None = None
        self._labels: set[str] = set()
        self._labels_end = self._start

    @contextmanager
    def _looking_ahead(self) -> Iterator[Markup]:
        position = self._markup.position
        try:
            yield self._markup
        finally:
            self._markup.position = position

    # Where a tag stands

    def opens_line(self, position: int) -> bool:
        return self._indent_of(position) is not None

    def is_named(self, position: int) -> bool:
        """Whether a tag follows a word or a quotation mark, as one does that a sentence speaks of."""
        return bool(_AFTER_A_WORD_OR_QUOTE.match(self._text, position))

    def has_words(self, start: int, end: int) -> bool:
        return bool(_VISIBLE.search(self._text, start, end))

    def ends_xml(self, closer_at: int) -> bool:
        """Whether a closer looks like the end of an element: it follows another, or has an indent of its own."""
        indent = self._indent_of(closer_at)
        if indent and indent != self._indent:
            return True
        return bool(_END_OF_XML.search(self._text, max(self._start, closer_at - _NEARBY), closer_at))

    def _indent_of(self, position: int) -> str | None:
        """The white space before `position` on its line, or None if anything else stands there."""
        _, newline, before = self._text[max(position - _NEARBY, 0) : position].rpartition("\n")
        return before if newline and not before.strip() else None

    # What an opener is

    def is_spelt_alike(self, position: int) -> bool:
        """Whether an opener is spelt as the value's own is."""
        return self._spelling_at(position) == self._spelling

    def _spelling_at(self, position: int) -> str:
        """The opener that stands there, with the sign that tells `<parameter=port>` from XML."""
        opener = self._tags.pattern.match(self._text, position)
        if opener is None:  # It is one of the slips, which have the sign.
            return self._tags.openers[0] + "="
        has_sign = self._text.startswith("=", opener.end())
        return opener[0] + "=" if has_sign else opener[0]

    def key_that_follows(self) -> str | None:
        """The key of the opener that the cursor has just passed. `<parameters>` and `<parameter a="1"/>` have none."""
        with self._looking_ahead() as markup:
            try:
                return self._tags.read_key(markup).name
            except NotMine:
                return None

    def kind_of(self, position: int, key: str | None, *, in_quoted_call: bool) -> Opener | None:
        """What the opener at `position` may be. None if it opens nothing."""
        is_named = self.is_named(position)
        if key is None:
            return Opener.PARAMETER if not is_named and self._is_damaged_parameter() else None
        # Where each parameter has a line of its own, the place of a tag says more than where all share one.
        if is_named and self._indent is not None:
            return Opener.CONTENT
        if in_quoted_call:
            return Opener.QUOTED
        indent = self._indent_of(position)
        is_in_line = self._indent is None or indent == self._indent
        if not self.is_spelt_alike(position):
            return Opener.PARAMETER if is_in_line and self.is_owed(key) else Opener.FOREIGN
        is_glued = indent is None and (self._owed is None or key in self._owed)
        if is_glued or (is_in_line and not is_named):
            return Opener.PARAMETER
        return Opener.CONTENT

    def is_owed(self, key: str | None) -> bool:
        return self._owed is not None and key in self._owed

    def _is_damaged_parameter(self) -> bool:
        with self._looking_ahead() as markup:
            markup.accept("=", tight=True)
            return self.is_owed(markup.run(NAME))

    # What follows a closer

    def call_goes_on(self, *, in_quoted_call: bool) -> bool:
        """Whether what comes next could follow a whole parameter."""
        tags = self._tags
        following = (*tags.openers, *tags.slips, *tags.call_ends, *tags.call_openers)
        with self._looking_ahead() as markup:
            after_closer = markup.position
            if not markup.peek(*following, *tags.closers) and markup.accept_stray_closer():
                name = self._text[after_closer : markup.position].strip().strip("</>")
                if in_quoted_call or name in self._labels_before(after_closer):  # It ends a call that the value quotes.
                    return False
            return markup.at_end() or bool(markup.peek(*following))

    def _labels_before(self, end: int) -> set[str]:
        """The names of the value's tags that look like `<function=tide>`, with which another family's calls begin."""
        self._labels.update(_LABELLED_TAG.findall(self._text, self._labels_end, end))
        self._labels_end = end
        return self._labels

    def element_follows(self, *, in_quoted_call: bool, unless_owed: bool) -> bool:
        """Whether an opener comes next that is more of the value, and no parameter of the call."""
        with self._looking_ahead() as markup:
            opener = markup.accept(*self._tags.openers)
            if not opener:
                return False
            position, key = markup.position - len(opener), self.key_that_follows()
            kind = self.kind_of(position, key, in_quoted_call=in_quoted_call)
        if self.is_owed(key) and (unless_owed or kind is Opener.CONTENT):
            return False
        return kind is not Opener.PARAMETER

    def own_opener_follows(self) -> bool:
        return bool(self._markup.peek(self._spelling))

    def closer_comes_later(self, *, needs_words: bool) -> bool:
        """Whether the call's end is followed by a closer that nothing opens, which only this value could need."""
        tags = self._tags
        with self._looking_ahead() as markup:
            while markup.accept(*tags.call_ends) or (not markup.peek(*tags.closers) and markup.accept_stray_closer()):
                pass
            if markup.peek(*tags.call_openers) or markup.peek(*ENDINGS):
                return False
            after_call = markup.position
            if self._later_closer is None or self._later_closer < after_call:
                self._later_closer = self._next_unopened_closer()
        if self._later_closer is None:
            return False
        return not needs_words or self.has_words(after_call, self._later_closer)

    def _next_unopened_closer(self) -> int | None:
        """It looks no further than the next call or parameter, and so takes linear time over many."""
        markup, tags, depth = self._markup, self._tags, 0
        while tag := tags.pattern.search(self._text, markup.position):
            markup.position = tag.end()
            if tag[0] in tags.closers:
                if not depth and markup.peek(*tags.openers, *tags.call_ends):
                    return tag.start()
                depth = max(depth - 1, 0)
            elif tag[0] in tags.keyless_openers:
                depth += 1
            elif tag[0] in tags.openers and self.key_that_follows() is not None:
                if self.is_spelt_alike(tag.start()) and self._indent_of(tag.start()) in (None, self._indent):
                    return None
                depth += 1
            elif tag[0] in tags.call_openers and not self._is_inside_sentence(tag.start()):
                return None
        if not markup.ended:
            raise NotYet
        return None

    def _is_inside_sentence(self, position: int) -> bool:
        return self.is_named(position) and bool(self._markup.peek(" ", "`", '"', "'", ".", ",", tight=True))
