"""Results as Markdown. What a model or a server wrote is kept inside code blocks."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gpu_ci.results import Result


def summary(results: Sequence[Result], title: str) -> str:
    overview = _table(["Job", "Model", "Result"], ([result.job, result.model, result.status] for result in results))
    sections = (block for result in results for block in _section(result))
    return "\n\n".join([f"# {title}", overview, *sections]) + "\n"


def _section(result: Result) -> Iterator[str]:
    yield f"## {result.job}"
    if report := result.report:
        rows = ([c.name, f"{c.passed_without}/{c.runs}", f"{c.passed}/{c.runs}"] for c in report.cases)
        yield _table(["Contract", "Passed without streamkit", "Passed with it"], rows)
        if report.notices:
            yield _table(["Notice", "Count"], report.notices.items())
        if report.diagnosis:
            yield _code("\n".join(report.diagnosis))
    for verdict in result.verdicts:
        if verdict.status != "passed":
            yield f"**{verdict.name}: {verdict.status}**\n\n{_code(verdict.detail)}"
    for step, output in result.outputs.items():
        yield f"<details><summary>{step}</summary>\n\n{_code(output)}\n\n</details>"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text.rstrip()}\n{fence}"
