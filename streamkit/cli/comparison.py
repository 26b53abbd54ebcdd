"""One response side by side: what a plain client gets, and what streamkit gives."""

import json
from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from streamkit.cli.terminal import plain
from streamkit.drivers.replay import Outcome
from streamkit.events import Step
from streamkit.wire.chat.plain import PlainChoice, PlainResponse

_Row = tuple[str, Text]


def comparison(before: PlainResponse, after: Outcome, *, is_brief: bool = False) -> Table:
    """If it `is_brief`, only the first notice is shown, without the advice in its last sentence."""
    table = Table(box=box.ROUNDED, expand=True, border_style="bright_black")
    table.add_column(Text("A plain client", style="bold"), ratio=1)
    table.add_column(Text("With streamkit", style="bold green"), ratio=1)
    left = _by_choice({index: list(_plain_rows(choice)) for index, choice in before.choices.items()})
    right = _by_choice({index: list(_step_rows(step, is_brief)) for index, step in after.steps.items()})
    if before.error:
        left.append(("raises", plain(before.error, "red")))
    elif after.error:
        left.append(("raises", Text("nothing", style="italic red")))
    if after.error:
        kind = plain(f"StreamError({after.error.kind})\n", "bold yellow")
        right.append(("raises", Text.assemble(kind, plain(str(after.error)))))
    table.add_row(_grid(left), _grid(right))
    return table


def _by_choice(choices: dict[int, list[_Row]]) -> list[_Row]:
    rows: list[_Row] = []
    for index in sorted(choices):
        if len(choices) > 1:
            rows.append(("choice", Text(str(index), style="bold")))
        rows += choices[index]
    return rows


def _words(choice: PlainChoice | Step) -> Iterator[_Row]:
    if choice.reasoning.strip():
        yield "thinks", plain(choice.reasoning.strip(), "dim italic")
    if choice.text.strip():
        yield "text", plain(choice.text.strip("\n"))


def _plain_rows(choice: PlainChoice) -> Iterator[_Row]:
    yield from _words(choice)
    for call in choice.calls.values():
        yield "call", _call(call.name, call.arguments, "cyan" if call.is_valid else "red")
        if not call.is_valid:
            yield "", Text("not a JSON object", style="italic red")
    if choice.finish_reason:
        yield "finish", plain(choice.finish_reason)


def _step_rows(step: Step, is_brief: bool) -> Iterator[_Row]:
    yield from _words(step)
    for call in step.calls:
        yield "call", _call(call.name, json.dumps(call.arguments, ensure_ascii=False), "green")
    if step.finish_reason:
        yield "finish", plain(step.finish_reason)
    messages = list(dict.fromkeys(notice.message for notice in step.notices))
    if is_brief and messages:
        messages = [messages[0].rpartition(". ")[0] + "."]
    for message in messages:
        yield "notice", plain(message, "dim")


def _call(name: str, arguments: str, colour: str) -> Text:
    return Text.assemble(plain(name, f"bold {colour}"), " ", plain(arguments, colour))


def _grid(rows: list[_Row]) -> RenderableType:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="dim", min_width=6, no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in rows:
        grid.add_row(label, value)
    return grid if rows else Group(Text("nothing", style="dim italic"))
