"""The markers around reasoning, and the control tokens that leak into text."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Block:
    openers: tuple[str, ...]
    closers: tuple[str, ...]
    stops: tuple[str, ...] = ()
    """What ends the block but belongs to the text after it."""
    glued: bool = False
    """Whether a word must follow the opener at once."""


_UNUSED = tuple(f"<unused{number}>" for number in range(100))
_HARMONY_ROLE = "<|start|>assistant"

BLOCKS = (
    Block(("<think>",), ("</think>",)),
    Block(("<thought>",), ("</thought>",)),
    Block(("<seed:think>",), ("</seed:think>",)),
    Block(("<mm:think>",), ("</mm:think>",)),
    Block(("[THINK]",), ("[/THINK]",)),
    Block(("<|channel>thought\n", "<|channel>thought"), ("<channel|>",)),
    Block(tuple(f"{token}thought{end}" for token in _UNUSED for end in ("\n", "")), _UNUSED),
    Block(
        ("<|channel|>analysis<|message|>", f"{_HARMONY_ROLE}<|channel|>analysis<|message|>"),
        ("<|end|>",),
        stops=("<|start|>", "<|channel|>"),
    ),
)

# These could be prose, so a profile must name them.
PLAIN_BLOCKS = {
    "stripped harmony": Block(
        ("analysis", "assistantanalysis"),
        ("assistantfinal",),
        stops=("assistantcommentary", "assistantanalysis", "assistant to="),
        glued=True,
    ),
    "reasoning tags": Block(("<reasoning>",), ("</reasoning>",)),
    "thought process": Block(
        ("Here is my thought process:", "Here's my thought process:"),
        ("Here is my response:", "Here's my response:"),
    ),
}

CLOSERS = ("</think>", "</thought>", "</seed:think>", "</mm:think>", "[/THINK]", "<channel|>")

END_TOKENS = (
    *("<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|eom|>", "<|end_of_text|>"),
    *("<end_of_turn>", "<eos>", "<turn|>", "<|tool_response>", "<seed:eos>", "<｜end▁of▁sentence｜>"),
    *("<|end|>", "<|return|>", "<|call|>", "<|observation|>"),
)
ANSWER_HEADERS = tuple(
    f"{role}<|channel|>{channel}<|message|>"
    for role in (_HARMONY_ROLE, "")
    for channel in ("final", "commentary", "final <|constrain|>json", "final json")
)
