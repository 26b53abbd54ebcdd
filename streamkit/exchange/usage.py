"""The tokens of a step that may have taken several generations."""

from streamkit.events import Usage
from streamkit.jsontext import Json, as_dict


class Meter:
    def __init__(self) -> None:
        self.spent: Usage | None = None
        """All that was read and generated, for ledgers, budgets and traces."""
        self.reported: Usage | None = None
        """For the client. It has one prompt, since agents read the size of their context from that."""
        self.uncounted = 0
        """How many generations are in neither, since they still run or gave no usage."""

    def add(self, usage: Usage) -> None:
        self.uncounted -= 1
        self.spent = _sum(self.spent, usage) if self.spent else usage
        self.reported = _sum(self.reported, _without_prompt(usage)) if self.reported else usage


def _without_prompt(usage: Usage) -> Usage:
    extra = {name: count for name, count in usage.extra.items() if not name.startswith(("prompt", "cache", "input"))}
    return usage.replace(prompt_tokens=0, total_tokens=max(usage.total_tokens - usage.prompt_tokens, 0), extra=extra)


def _sum(first: Usage, second: Usage) -> Usage:
    return first.replace(
        prompt_tokens=first.prompt_tokens + second.prompt_tokens,
        completion_tokens=first.completion_tokens + second.completion_tokens,
        total_tokens=first.total_tokens + second.total_tokens,
        extra=_sum_of_fields(first.extra, second.extra),
    )


def _sum_of_fields(first: Json, second: Json) -> Json:
    total = second | first
    for key in first.keys() & second.keys():
        if isinstance(first[key], dict):
            total[key] = _sum_of_fields(first[key], as_dict(second[key]))
        elif type(first[key]) in (int, float) and type(second[key]) in (int, float):
            total[key] = first[key] + second[key]
    return total
