from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from streamkit.live import page

MARKUP = '</pre></title><script>x("&")</script>'
PLACES = {
    "title": lambda text: page.page(text),
    "paragraph": lambda text: page.page("T", text),
    "heading": lambda text: page.page("T", page.heading(text)),
    "verbatim text": lambda text: page.page("T", page.verbatim(text)),
    "table": lambda text: page.page("T", page.table([text], [[text]])),
    "folded text": lambda text: page.page("T", page.folded(text, [(text, text)])),
    "element": lambda text: page.page("T", page.element("p", page.element("b", text))),
    "intervals": lambda text: page.page("T", page.intervals(text, {text: (0, 0.5, 1)})),
    "plot": lambda text: page.page("T", page.bars(text, {text: {text: 1}})),
}


class Parsed(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, attrs))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("build", PLACES.values(), ids=list(PLACES))
def test_markup_stays_text(build):
    parsed = Parsed(build(MARKUP))
    assert MARKUP in parsed.texts
    assert parsed.tags == Parsed(build("x" * len(MARKUP))).tags


def test_characters_that_a_file_cannot_hold_are_spelled_out():
    plot = ElementTree.fromstring(page.bars("é \x00 \ud800 \u202e", {}).source.encode())
    assert plot.findtext("{*}title") == r"é \x00 \ud800 \u202e"


def bars_of(values):
    plot = ElementTree.fromstring(page.bars("T", {name: {"s": value} for name, value in values.items()}).source)
    _background, *boxes = plot.findall("{*}rect")
    return [float(box.get("width")) for box in boxes], [text.text for text in plot.findall("{*}text")]


def test_bars_are_in_proportion_and_a_missing_value_is_named():
    (short, long, missing), labels = bars_of({"a": 1, "b": 4, "c": None})
    assert (long / short, missing) == (4, 0)
    assert {"1.0", "4.0", "not observed"} <= set(labels)


def test_an_interval_is_a_line_between_its_ends_with_a_dot_at_the_measure():
    plot = ElementTree.fromstring(page.intervals("T", {"a": (0.25, 0.5, 1)}).source)
    *grid, span, _, _ = plot.findall("{*}line")
    _, quarter, half, _, whole = (line.get("x1") for line in grid)
    assert (span.get("x1"), plot.find("{*}circle").get("cx"), span.get("x2")) == (quarter, half, whole)


def test_a_plot_of_zeros_is_drawn():
    assert bars_of({"a": 0, "b": 0})[0] == [0, 0]


def test_only_columns_with_numbers_are_set_to_the_right():
    cells = [
        attrs for tag, attrs in Parsed(page.table(["a", "b"], [["1 at once", "1,200"]]).source).tags if tag == "td"
    ]
    assert cells == [[], [("class", "number")]]
