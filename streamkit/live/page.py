"""One HTML file with inline plots, which loads nothing. Any text that is put in it stays text."""

import html
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle
from typing import NamedTuple

from streamkit.live.printable import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#999999", "#0072b2", "#e69f00", "#cc79a7", "#009e73", "#d55e00")
# A plot fits a phone, since its labels stand above its bars.
_WIDTH, _MARGIN, _LONGEST_BAR, _ROW, _CHARACTER = 380, 8, 280, 16, 7
_TICKS = (0, 0.25, 0.5, 0.75, 1)


@dataclass(frozen=True, slots=True)
class Html:
    """What the functions here give. A plain string is always escaped."""

    source: str


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


def escape(value: object) -> str:
    return html.escape(printable(str(value)))


def figure(value: float | None) -> str:
    """About three significant digits, with no exponent."""
    if value is None:
        return "not observed"
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2}f}"


def page(title: str, *blocks: Html | str) -> str:
    """A string among the blocks is a paragraph."""
    style = (files(__package__) / "page.css").read_text("utf-8")
    body = "\n".join(block.source if isinstance(block, Html) else _element("p", block) for block in blocks)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_element('title', title)}\n<style>{style}</style>\n{_element('h1', title)}\n{body}\n</html>\n"
    )


def element(tag: str, *content: Html | str, **attributes: str | None) -> Html:
    """Strings and the attributes' values are escaped. `class_` is `class`, and an attribute of None is left out."""
    given = {name.rstrip("_"): value for name, value in attributes.items() if value is not None}
    written = "".join(f' {name}="{escape(value)}"' for name, value in given.items())
    inner = "".join(each.source if isinstance(each, Html) else escape(each) for each in content)
    return Html(f"<{tag}{written}>{inner}</{tag}>")


def heading(text: str, anchor: str | None = None) -> Html:
    return element("h2", text, id=anchor)


def verbatim(text: str) -> Html:
    return Html(_element("pre", text))


def folded(summary: str, lines: Iterable[tuple[str, str]]) -> Html:
    """Labelled texts, which show when the summary is clicked."""
    items = "".join(_element("dt", label) + _element("dd", text) for label, text in lines)
    return Html(f"<details>{_element('summary', summary)}<dl>{items}</dl></details>")


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> Html:
    """Columns with numbers are set to the right."""
    numeric = [any(re.fullmatch(r"[-+$]?[\d,.]+%?", str(row[place])) for row in rows) for place in range(len(headings))]
    attributes = [' class="number"' if is_numeric else "" for is_numeric in numeric]

    def line(tag: str, cells: Iterable[object]) -> str:
        pairs = zip(cells, attributes, strict=True)
        return "<tr>" + "".join(_element(tag, cell, attribute) for cell, attribute in pairs) + "</tr>"

    lines = [line("th", headings), *(line("td", row) for row in rows)]
    return Html("\n".join(['<div class="scrolls"><table>', *lines, "</table></div>"]))


def bars(title: str, groups: Mapping[str, Mapping[str, float | None]]) -> Html:
    """A bar from zero for each series of each group. Its source is also a whole SVG file."""
    series = list(dict.fromkeys(name for group in groups.values() for name in group))
    # The first colour is a grey, for the series that the others are compared with.
    colours = dict(zip(series, cycle(_COLOURS if len(series) > 1 else _COLOURS[1:]), strict=False))
    largest = max((value or 0 for group in groups.values() for value in group.values()), default=0) or 1
    shapes, x, y = list[str](), _MARGIN, 32
    if len(series) > 1:
        for name, colour in colours.items():
            room = 32 + _CHARACTER * len(name)
            if x > _MARGIN and x + room > _WIDTH:
                x, y = _MARGIN, y + _ROW
            shapes += [_box(x, y, 12, colour), _text(x + 16, y + 10, name)]
            x += room
        y += _ROW + _MARGIN
    for label, group in groups.items():
        for line in _lines_of(label):
            shapes.append(_text(_MARGIN, y + 10, line))
            y += _ROW
        for name, value in group.items():
            length = max(value or 0, 0) / largest * _LONGEST_BAR
            shapes += [_box(_MARGIN, y, length, colours[name]), _text(_MARGIN + length + 5, y + 10, figure(value))]
            y += _ROW
        y += _MARGIN
    return _plot(title, y, shapes)


def intervals(title: str, shares: Mapping[str, tuple[float, float, float]]) -> Html:
    """For each label's (low, measured, high), a line with a dot on it, over an axis from 0 to 100%."""

    def at(share: float) -> float:
        return 2 * _MARGIN + share * (_WIDTH - 6 * _MARGIN)

    shapes, y, colour = list[str](), 32, _COLOURS[1]
    for label, (low, measured, high) in shares.items():
        for line in _lines_of(f"{label}: {measured:.0%} ({low:.0%} to {high:.0%})"):
            shapes.append(_text(_MARGIN, y + 10, line))
            y += _ROW
        middle = y + _ROW // 2
        shapes += [
            *(_line(at(tick), y, at(tick), y + _ROW, "#d1d9e0", 1, ' class="grid"') for tick in _TICKS),
            _line(at(low), middle, at(high), middle, colour, 2),
            *(_line(at(end), middle - 5, at(end), middle + 5, colour, 2) for end in (low, high)),
            f'<circle cx="{at(measured):.1f}" cy="{middle}" r="4.5" fill="{colour}"/>',
        ]
        y += _ROW + _MARGIN
    shapes += [_text(at(tick), y + 6, f"{tick:.0%}", ' text-anchor="middle"') for tick in _TICKS]
    return _plot(title, y + _ROW, shapes)


def _lines_of(label: str) -> list[str]:
    return textwrap.wrap(label, (_WIDTH - 2 * _MARGIN) // _CHARACTER)


def _plot(title: str, height: int, shapes: list[str]) -> Html:
    shapes = [_text(_MARGIN, 20, title, ' font-size="14" font-weight="bold"'), *shapes]
    width = max(_WIDTH, (_CHARACTER + 1) * len(title) + 2 * _MARGIN)
    return Html(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' role="img" font-family="sans-serif" font-size="12" fill="#1f2328">\n{_element("title", title)}\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>"
    )


def _element(tag: str, text: object, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{escape(text)}</{tag}>"


def _text(x: float, y: int, text: str, attributes: str = "") -> str:
    return _element("text", text, f' x="{x:.0f}" y="{y}"{attributes}')


def _box(x: int, y: int, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="12" fill="{colour}"/>'


def _line(x1: float, y1: int, x2: float, y2: int, colour: str, width: int, attributes: str = "") -> str:
    ends = f'x1="{x1:.1f}" y1="{y1}" x2="{x2:.1f}" y2="{y2}"'
    return f'<line {ends} stroke="{colour}" stroke-width="{width}"{attributes}/>'
