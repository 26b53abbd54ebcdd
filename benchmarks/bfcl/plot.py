"""The scores as an SVG file: a panel for each set, and in it two bars for each parser."""

from collections.abc import Sequence

from benchmarks.bfcl.answers import SETS
from benchmarks.bfcl.report import Score

_TITLE = "SmolLM3-3B on vLLM: right answers"
_WITHOUT, _WITH = "#999999", "#0072b2"
_LABELS, _PANEL, _FULL_BAR, _TOP, _ROW, _BAR = 140, 210, 180, 66, 42, 15


def plot(scores: Sequence[Score]) -> str:
    """A bar's track stands for all the answers of its set. The few that think are left to the table."""
    totals = {score.set: score.answers for score in scores if not SETS[score.set].thinking}
    parsers = list(dict.fromkeys(score.server for score in scores))
    width, height = _LABELS + _PANEL * len(totals), _TOP + _ROW * len(parsers)
    shapes = [_text(10, 22, _TITLE, 'font-size="15" font-weight="bold"')]
    for x, label, colour in ((width - 270, "without", _WITHOUT), (width - 180, "with streamkit", _WITH)):
        shapes += [_box(x, 10, _BAR, colour), _text(x + 21, 22, label)]
    for row, parser in enumerate(parsers):
        shapes.append(_text(_LABELS - 10, _TOP + row * _ROW + 20, f"{parser} parser", 'text-anchor="end"'))
    for column, (name, total) in enumerate(totals.items()):
        x = _LABELS + column * _PANEL
        shapes.append(_text(x, _TOP - 10, f"{SETS[name].title}, of {total}"))
        for score in (score for score in scores if score.set == name):
            top = _TOP + parsers.index(score.server) * _ROW
            for y, right, colour in ((top, score.right_without, _WITHOUT), (top + _BAR + 1, score.right_with, _WITH)):
                length = right / total * _FULL_BAR
                shapes += [_box(x, y, _FULL_BAR, "#f0f2f4"), _box(x, y, length, colour)]
                shapes.append(_text(x + length + 4, y + 12, str(right)))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' role="img" font-family="sans-serif" font-size="13" fill="#1f2328">\n<title>{_TITLE}</title>\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _text(x: float, y: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{text}</text>'


def _box(x: int, y: int, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{_BAR}" fill="{colour}"/>'
