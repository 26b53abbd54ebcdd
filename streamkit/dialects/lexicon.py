"""The literals that a scanner looks for, compiled once for each set of dialects."""

import re
from functools import lru_cache

from streamkit.dialects.literals import Literals, longest_first
from streamkit.dialects.reasoning import (
    ANSWER_WRAPPERS,
    BLOCKS,
    CLOSERS,
    END_TOKENS,
    HEADERS,
    OPENERS,
    PROMPTED_CLOSERS,
    PROMPTED_OPENERS,
    Block,
    tags_among,
)
from streamkit.markdown import HTML_OPENERS

UNUSED = "<unused"
STRIKE, STRIKE_END = "<s>", "</s>"
"""HTML strikes text out with these, and Llama 2 and Mistral begin and end a sequence with them."""
THOUGHTS = {opener: block for block in BLOCKS if block.anywhere for opener in tags_among(block.openers)}
"""The openers of the blocks that are reasoning in the middle of the answer too."""

_ROUGH_HEAD = 5


class Lexicon:
    """Besides the tokens and `markers`, its patterns find `starts`, and a name after any of `name_after`."""

    def __init__(self, markers: tuple[str, ...], blocks: tuple[Block, ...], starts: str, name_after: str) -> None:
        self.closers = set(CLOSERS)
        """They close nothing but reasoning, so they may be removed."""
        self.draft_starts = {*OPENERS, *PROMPTED_OPENERS} - THOUGHTS.keys()
        """They open a thought that stays in the text."""
        self.wrappers = set(tags_among(ANSWER_WRAPPERS))
        for block in blocks:
            self.closers.update(tags_among(block.closers))
            self.draft_starts.update(tags_among(block.openers))
            self.wrappers.update(block.answer)
        self.draft_ends = {*self.closers, *PROMPTED_CLOSERS}
        self.enders = longest_first((*END_TOKENS, STRIKE_END, *self.wrappers))
        self.sequels = (*THOUGHTS, *(marker for marker in markers if marker[0] != "`"))
        """What shows that an end token before it ended one message of the turn."""
        self.control_tokens = {*self.draft_starts, *self.draft_ends, *self.enders, *HEADERS, *THOUGHTS, UNUSED}
        self.tokens = {*self.control_tokens, *HTML_OPENERS, STRIKE}
        self.literals = Literals((*self.tokens, *markers))

        exact_name = f"|(?P<name>(?<=[{name_after}])[A-Za-z_])" if name_after else ""
        self.exact = re.compile(f"`|~|{self.literals.heads()}{starts}{exact_name}")
        """Finds each place where the scanner must stop."""
        rough_names = "".join(f"|{re.escape(character)}[A-Za-z_]" for character in name_after)
        self.rough = re.compile(f"`|~|{self.literals.heads(_ROUGH_HEAD)}{starts}{rough_names}")
        """Finds those and a few more, four times as fast, since each of its branches opens with a plain character."""


lexicon_for = lru_cache(maxsize=32)(Lexicon)
