"""Tables, and their places in docs/performance.md."""

import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/performance.md"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head, *body = ("| " + " | ".join(map(str, row)) + " |" for row in (headings, *rows))
    return "\n".join([head, "|---|" + "--:|" * (len(headings) - 1), *body])


def median_and_range(values: Sequence[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def publish(writes: bool, **sections: str) -> None:
    """Print each section. If it `writes`, also put it after the page's comment of that name."""
    for name, text in sections.items():
        print(f"\n{text}", flush=True)
        if writes:
            page = PAGE.read_text("utf-8")
            start, end = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", page, re.S).span(1)
            PAGE.write_text(f"{page[:start]}\n{text}\n\n{page[end:]}", "utf-8")
