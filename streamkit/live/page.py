"""One HTML file with inline plots, which loads nothing. Any text that is put in it stays text."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streamkit.live.printable import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff; max-width: 1160px; margin: 2em auto;
       padding: 0 1em; overflow-wrap: anywhere }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #d1d9e0; padding: .25em .8em; text-align: left; vertical-align: top }
.number { text-align: right }
pre { background: #f6f8fa; padding: 1em; white-space: pre-wrap }
details { margin: .4em 0 }
summary { cursor: pointer }
dl { display: grid; grid-template-columns: 9em 1fr; gap: .4em 1em; background: #f6f8fa; padding: 1em }
dt { color: #59636e }
dd { margin: 0; white-space: pre-wrap }
svg { max-width: 100%; height: auto; vertical-align: top }
"""
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#999999", "#0072b2", "#e69f00", "#cc79a7", "#009e73", "#d55e00")
_NARROWEST_LABELS, _LONGEST_BAR, _FIGURES, _ROW, _CHARACTER = 130, 330, 100, 16, 7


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
    body = "\n".join(block.source if isinstance(block, Html) else _element("p", block) for block in blocks)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_element('title', title)}\n<style>{_STYLE}</style>\n{_element('h1', title)}\n{body}\n</html>\n"
    )


def heading(text: str) -> Html:
    return Html(_element("h2", text))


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

    return Html("\n".join(["<table>", line("th", headings), *(line("td", row) for row in rows), "</table>"]))


def bars(title: str, groups: Mapping[str, Mapping[str, float | None]]) -> Html:
    """A bar from zero for each series of each group. Its source is also a whole SVG file."""
    series = list(dict.fromkeys(name for group in groups.values() for name in group))
    colours = {name: _COLOURS[place % len(_COLOURS)] for place, name in enumerate(series)}
    largest = max((value or 0 for group in groups.values() for value in group.values()), default=0) or 1
    labels = _room_for(groups)
    shapes, x, y = list[str](), 8, 56
    for name, colour in colours.items():
        shapes += [_box(x, 32, 12, colour), _text(x + 16, 42, name)]
        x += 32 + _CHARACTER * len(name)
    for label, group in groups.items():
        shapes.append(_text(labels - 8, y + 10, label, ' text-anchor="end"'))
        for name, value in group.items():
            length = max(value or 0, 0) / largest * _LONGEST_BAR
            shapes += [_box(labels, y, length, colours[name]), _text(labels + length + 5, y + 10, figure(value))]
            y += _ROW
        y += _ROW // 2
    return _plot(title, labels + _LONGEST_BAR + _FIGURES, y, shapes)


def intervals(title: str, shares: Mapping[str, tuple[float, float, float]]) -> Html:
    """For each label's (low, measured, high), a line with a dot on it, over an axis from 0 to 100%."""
    left, top, colour = _room_for(shares), 34, _COLOURS[1]
    bottom = top + 2 * _ROW * len(shares)

    def at(share: float) -> float:
        return left + share * _LONGEST_BAR

    shapes = []
    for tick in (0, 0.25, 0.5, 0.75, 1):
        shapes.append(_line(at(tick), top, at(tick), bottom, "#d1d9e0", 1))
        shapes.append(_text(at(tick), bottom + 14, f"{tick:.0%}", ' text-anchor="middle"'))
    for place, (label, (low, measured, high)) in enumerate(shares.items()):
        y = top + _ROW * (2 * place + 1)
        shapes += [
            _text(left - 12, y + 4, label, ' text-anchor="end"'),
            _line(at(low), y, at(high), y, colour, 2),
            *(_line(at(end), y - 5, at(end), y + 5, colour, 2) for end in (low, high)),
            f'<circle cx="{at(measured):.1f}" cy="{y}" r="4.5" fill="{colour}"/>',
            _text(at(1) + 14, y + 4, f"{measured:.0%} ({low:.0%} to {high:.0%})"),
        ]
    return _plot(title, left + _LONGEST_BAR + _FIGURES + 60, bottom + 2 * _ROW, shapes)


def _room_for(labels: Iterable[str]) -> int:
    return max([_NARROWEST_LABELS, *(_CHARACTER * len(label) + 16 for label in labels)])


def _plot(title: str, width: int, height: int, shapes: list[str]) -> Html:
    shapes = [_text(8, 20, title, ' font-size="14" font-weight="bold"'), *shapes]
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


def _line(x1: float, y1: int, x2: float, y2: int, colour: str, width: int) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1}" x2="{x2:.1f}" y2="{y2}" stroke="{colour}" stroke-width="{width}"/>'
