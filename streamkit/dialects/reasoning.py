"""The markers around reasoning and answers, and the control tokens that leak into text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from streamkit.arguments.cursor import Cursor, NotMine
from streamkit.dialects.literals import Literals


@dataclass(frozen=True, slots=True)
class Block:
    """One way to mark reasoning."""

    openers: tuple[str, ...]
    closers: tuple[str, ...]
    stops: tuple[str, ...] = ()
    """What ends the block but belongs to the text after it."""
    glued: bool = False
    """Whether a word must follow the opener at once."""
    anywhere: bool = False
    """Whether it is reasoning in the middle of the answer too."""
    answer: tuple[str, ...] = ()
    """The wrappers of the answer that follows, where they could be any other model's text."""


def _element(name: str) -> Block:
    return Block((f"<{name}>",), (f"</{name}>",))


def _harmony(*channels: str) -> tuple[str, ...]:
    """Some models write a space after each token."""
    headers = [f"{role}<|channel|>{channel}<|message|>" for role in (_ROLE, "") for channel in channels]
    return (*headers, *(header.replace("|>", "|> ").rstrip() for header in headers))


def _muse(*recipients: str) -> tuple[str, ...]:
    return tuple(f"{role}to={name}<|message|>" for role in (f"{_ROLE} ", "") for name in recipients)


_ROLE = "<|start|>assistant"
_UNUSED = tuple(f"<unused{number}>" for number in range(100))
_SUFFIX = re.compile(r"\w{0,32}")
_PAIRS = (
    *map(_element, ("think", "thought", "seed:think", "mm:think", "ifm|think", "ifm|think_fast", "ifm|think_faster")),
    Block(("<think:",), ("</think:",)),
    Block(("[THINK]",), ("[/THINK]",)),
    Block(("◁think▷",), ("◁/think▷",)),
    Block(("<|channel>thought\n", "<|channel>thought"), ("<channel|>",), anywhere=True),
    Block(("<|channel>\n", "<|channel><|channel>thought"), ("<channel|>",)),
    Block(("<|channel>",), ("<channel|>",), glued=True),
    Block(("<|open|>think<|sep|>",), ("<|close|>think<|sep|>",)),
    Block(("<|START_THINKING|>",), ("<|END_THINKING|>",)),
    Block(("<|plamo:begin_think:plamo|>",), ("<|plamo:end_think:plamo|>",)),
)
BLOCKS = (
    *_PAIRS,
    Block(tuple(f"{token}thought{end}" for token in _UNUSED for end in ("\n", "")), _UNUSED),
    Block(("<|think|>",), ("<|end|>",)),
    Block(_harmony("analysis"), ("<|end|>",), stops=("<|start|>", "<|channel|>"), anywhere=True),
    Block(_muse("self"), ("<|eom|>",), stops=("<|start|>", "<atem:function_calls>", *_muse("user")), anywhere=True),
    Block(("<|message_model|><|content_thinking|>", "<|content_thinking|>"), ("<|end_message|>",), anywhere=True),
)
# These could be prose, so a profile must name them.
PLAIN_BLOCKS = {
    "stripped harmony": Block(
        ("analysis", "assistantanalysis"),
        ("assistantfinal",),
        stops=("assistantcommentary", "assistantanalysis", "assistant to="),
        glued=True,
    ),
    "reasoning tags": _element("reasoning"),
    "thought process": Block(
        ("Here is my thought process:", "Here's my thought process:"),
        ("Here is my response:", "Here's my response:"),
    ),
    "answer tags": Block((), (), answer=("<answer>", "</answer>")),
}
OPENERS = tuple(opener for block in _PAIRS if not block.glued for opener in block.openers)
"""Those that can open nothing but reasoning."""
CLOSERS = tuple({closer: None for block in _PAIRS for closer in block.closers})
"""Those that can close nothing but reasoning."""
PROMPTED_OPENERS = ("<thinking>", "<reasoning>", "<scratchpad>", "<|begin_of_thought|>")
PROMPTED_CLOSERS = ("</thinking>", "</reasoning>", "</scratchpad>", "<|end_of_thought|>")
"""Prompts ask for these and programs look for them, so they stay in the text. A call before one is still a draft."""

END_TOKENS = (
    *("<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|eom|>", "<|end_of_text|>"),
    *("<end_of_turn>", "<eos>", "<turn|>", "<|tool_response>", "<seed:eos>", "<｜end▁of▁sentence｜>"),
    *("<|end|>", "<|return|>", "<|call|>", "<|observation|>", "<|role_end|>", "<|message_sep|>", "<|end_message|>"),
    *("<|content_model_end_sampling|>", "<|END_OF_TURN_TOKEN|>", "<|plamo:tag|>", "<|end▁of▁sentence|>", "[e~["),
)
ANSWER_WRAPPERS = (
    *_harmony("final", "commentary", "final <|constrain|>json", "final json"),
    *_muse("user", "commentary"),
    *("<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>"),
    *("<|message_model|><|content_text|>", "<|content_text|>"),
    *("<|START_TEXT|>", "<|END_TEXT|>", "<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    *("<|begin|>assistant<|content|>", "<|begin|>assistant", "<|content|>"),
)
PROSE_OPENERS = ("<|python_start|>",)
"""These are markers of calls, but some templates also open a message's prose with them."""
OWN_HEADERS = (
    *("<|im_start|>assistant", "<start_of_turn>model", "<|turn>model", "<|assistant|>", "<｜Assistant｜>"),
    *("<|start_header_id|>assistant<|end_header_id|>", "<|header_start|>assistant<|header_end|>"),
)
"""Before any output, these open the model's own turn and no new one."""
TURN_HEADERS = (
    *OWN_HEADERS,
    *(
        f"{opener}{role}"
        for opener in ("<|im_start|>", "<start_of_turn>", "<|turn>", "<|start_header_id|>", "<|header_start|>",
                       "<|start|>", "<|start_of_role|>", "<seed:bos>", "<|begin|>")
        for role in ("user", "system", "developer", "tool", "ipython", "functions.")
    ),
    *("[INST]", "<｜User｜>", "<|User|>", "<|user|>", "<|system|>", "<|im_user|>", "<|im_system|>", "<|message_user|>"),
    *("<role>HUMAN</role>", "<|START_OF_TURN_TOKEN|>", "<|USER_TOKEN|>", '<|open|>message role="user"'),
    *("]~b]user", "]~b]tool", "<SPECIAL_11>User", "<extra_id_1>User"),
)  # fmt: skip
RESULT_HEADERS = (
    *("<tool_response>", "<|tool_response>", "<|observation|>", "<start_function_response>", "[TOOL_RESULTS]"),
    *("<｜tool▁outputs▁begin｜>", "<｜tool▁output▁begin｜>", "<function_results>", "<｜DSML｜function_results>"),
    *("<tool_result>", "<tool_output>", "[TOOL_RESULT]", "```tool_output", "<|START_TOOL_RESULT|>", "<|message_tool|>"),
    *("<tool_response ", "<tool_result ", "<tool_results>", "<function_response>", "<function_result>"),
)
"""What opens a tool's result, which only the caller may write."""
HEADERS = (*TURN_HEADERS, *RESULT_HEADERS)
ENDINGS = frozenset((*END_TOKENS, *ANSWER_WRAPPERS, *CLOSERS, *HEADERS, "</s>"))
"""Every token that ends what the model was writing."""
PLAIN_RESULT_HEADERS = ("Observation:", "<result>", "<output>", "<response>", "<observation>", "## Return of ")
"""The same, but only straight after a call, since they could be prose."""
PLAIN_TURN_HEADERS = ("Human:", "User:", "user\n", "<|im_start|>")
"""These open a new turn only after an end token."""


def tags_among(markers: Iterable[str]) -> list[str]:
    """The markers that cannot be prose, since they begin with no letter."""
    return [marker for marker in markers if not marker[0].isalpha()]


@lru_cache
def block_ends(block: Block) -> Literals:
    """All that may end the block."""
    return Literals((*block.closers, *block.stops), at_word_start=False)


def take_token(cursor: Cursor, literal: str) -> None:
    """Move past `literal`. Hunyuan's tags go on with a suffix that belongs to the tokenizer."""
    cursor.position += len(literal)
    if literal not in ("<think:", "</think:", "<unused"):
        return
    suffix = cursor.run(_SUFFIX)
    is_valid = suffix.isdigit() if literal == "<unused" else bool(suffix)
    if not (is_valid and cursor.accept(">", tight=True)):
        raise NotMine
