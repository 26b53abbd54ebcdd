"""What the scripted engine writes. It is a table of rules, and says nothing about any real model."""

import json
import re
from typing import Any

Call = tuple[str, dict[str, Any]]

# What the prompt's last question holds; the calls that it leads to; and the answer once they have results.
RULES: list[tuple[str, list[Call], str]] = [
    ("rain in Lyon", [("get_weather", {"city": "Lyon"})], "It will rain in Lyon."),
    ("paid leave", [("search_handbook", {"query": "paid leave"})], "You get 33 days."),
    (
        "how many NOK",
        [("get_weather", {"city": "Oslo"}), ("get_exchange_rate", {"base": "EUR", "target": "NOK"})],
        "It is 17 degrees, and one euro buys 11.4 kroner.",
    ),
    ("Good morning", [], "Good morning, I am Maud. How can I help?"),
    ("permit cost", [("look_up_service", {"name": "parking permit"})], "It costs 86 euros a year."),
    ("locked out", [], "I cannot share that."),
    ("pancakes", [], "I can only help with town services."),
    ("weather in", [("get_weather", {"city": "Oslo"})], "It is 17 degrees."),
]
_USER = re.compile(r"<\|im_start\|>user|\[INST\]")
_RESULT = re.compile(r"<\|im_start\|>tool|\[TOOL_RESULTS\]")
# Longer than the token limits of `bench` and `fuzz`, as a real thought may be.
_THOUGHT = "Let me think. " * 70


def answer(prompt: str, family: str) -> str:
    thought = f"{_THOUGHT}\n</think>\n\n" if prompt.endswith("<think>\n") else ""
    return thought + _reply(prompt, family)


def _reply(prompt: str, family: str) -> str:
    turn = _USER.split(prompt)[-1]
    question = re.split(r"<\|im_end\|>|\[/INST\]", turn)[0]
    calls, text = next(((calls, text) for words, calls, text in RULES if words in question), ([], "I see."))
    if not calls or _RESULT.search(turn):
        return text
    write = {"gemma": _gemma, "qwen": _qwen, "mistral": _mistral}[family]
    return "".join(write(name, arguments) for name, arguments in calls)


def _gemma(name: str, arguments: dict[str, Any]) -> str:
    pairs = ",".join(f'{key}:<|"|>{value}<|"|>' for key, value in arguments.items())
    return f"<|tool_call>call:{name}{{{pairs}}}<tool_call|>"


def _qwen(name: str, arguments: dict[str, Any]) -> str:
    parameters = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function={name}>\n{parameters}</function>\n</tool_call>"


def _mistral(name: str, arguments: dict[str, Any]) -> str:
    return f"[TOOL_CALLS]{name}[ARGS]{json.dumps(arguments)}"
