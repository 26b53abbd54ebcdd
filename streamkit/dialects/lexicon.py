"""The literals that a scanner looks for, compiled once for each set of dialects."""

import re
from functools import lru_cache

from streamkit.dialects.code import HTML_OPENERS
from streamkit.dialects.literals import Literals, longest_first
from streamkit.dialects.reasoning import ANSWER_WRAPPERS, BLOCKS, CLOSERS, END_TOKENS, HEADERS, PROMPTED_CLOSERS, Block

UNUSED, STRIKE, STRIKE_END = "<unused", "<s>", "</s>"
THOUGHTS = {opener: block for block in BLOCKS if block.anywhere for opener in block.openers if opener[0] == "<"}


class Lexicon:
    def __init__(self, markers: tuple[str, ...], blocks: tuple[Block, ...], starts: str, letter_after: str) -> None:
        self.closers = {*CLOSERS, *(c for block in blocks for c in block.closers if not c[0].isalpha())}
        self.draft_ends = {*self.closers, *PROMPTED_CLOSERS}
        self.wrappers = {*(w for w in ANSWER_WRAPPERS if w[0] == "<"), *(w for block in blocks for w in block.answer)}
        self.enders = longest_first((*END_TOKENS, STRIKE_END, *self.wrappers))
        self.sequels = (*THOUGHTS, *(marker for marker in markers if marker[0] != "`"))
        self.tokens = {*self.draft_ends, *self.enders, *HEADERS, *THOUGHTS, *HTML_OPENERS, UNUSED, STRIKE}
        self.literals = Literals((*self.tokens, *markers))
        letter = f"|(?P<letter>(?<=[{letter_after}])[A-Za-z_])" if letter_after else ""
        self.exact = re.compile(f"`|~|{self.literals.heads()}{starts}{letter}")
        # It compiles sooner, and `re` searches it four times as fast, since each branch opens with a plain character.
        letters = "".join(f"|{re.escape(character)}[A-Za-z_]" for character in letter_after)
        self.rough = re.compile(f"`|~|{self.literals.heads(5)}{starts}{letters}")


lexicon_for = lru_cache(maxsize=32)(Lexicon)
