"""The tokens of several responses, as one count."""

from streamkit.events import Usage
from streamkit.jsontext import Json, as_dict


def add_usage(first: Usage, second: Usage) -> Usage:
    return first.replace(
        prompt_tokens=first.prompt_tokens + second.prompt_tokens,
        completion_tokens=first.completion_tokens + second.completion_tokens,
        total_tokens=first.total_tokens + second.total_tokens,
        extra=_sum(first.extra, second.extra),
    )


def _sum(first: Json, second: Json) -> Json:
    total = second | first
    for key in first.keys() & second.keys():
        if isinstance(first[key], dict):
            total[key] = _sum(first[key], as_dict(second[key]))
        elif type(first[key]) in (int, float) and type(second[key]) in (int, float):
            total[key] = first[key] + second[key]
    return total
