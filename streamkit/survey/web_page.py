"""A survey as one HTML file: each model at a glance, and then its examples before and after."""

from collections.abc import Iterator

from streamkit.live.page import Html, element, heading, page
from streamkit.survey.counting import Survey
from streamkit.survey.difference import pieces
from streamkit.survey.examples import ERROR, Example
from streamkit.survey.report import ModelSurvey, SurveyReport, Tally
from streamkit.survey.summary import FATES, SECTIONS, caveats, counted

_Content = list[Html | str]

_MOST_NAMED, _MOST_OPEN, _MOST_PIECES = 4, 5, 200
# How many characters are shown at each end of a long piece.
_OF_THE_SAME, _OF_A_CHANGE = 200, 1000


def as_page(report: SurveyReport, survey: Survey) -> str:
    blocks = [_verdict(report), *(_at_a_glance(model, number) for number, model in enumerate(report.models))]
    blocks += [element("p", caveat, class_="caveat") for caveat in caveats(report)]
    for number, model in enumerate(report.models):
        if _has_examples(model):
            blocks.append(heading(model.model, anchor=f"model-{number}"))
            blocks += _examples(model, survey)
    return page(f"A survey of {counted(report.outputs, 'output')}", *blocks)


def _verdict(report: SurveyReport) -> Html:
    mended = sum(model.mended for model in report.models)
    failed = sum(model.newly_failed for model in report.models)
    if not (mended or failed):
        return element("p", "streamkit would change none of them.")
    words = f"streamkit would mend {mended:,} of them"
    if failed:
        words += f", and give an error for {failed:,} that a plain client accepts"
    return element("p", f"{words}.")


def _has_examples(model: ModelSurvey) -> bool:
    return any(getattr(model, section) for section in SECTIONS)


def _at_a_glance(model: ModelSurvey, number: int) -> Html:
    counts = {fate: getattr(model, fate) for fate in FATES if getattr(model, fate)}
    shares = [element("span", class_=fate, style=f"flex: {count}") for fate, count in counts.items()]
    legend = [
        element("li", f"{FATES[fate]}: ", element("b", f"{count:,}"), f" ({_share(count, model)})", class_=fate)
        for fate, count in counts.items()
    ]
    name = element("a", model.model, href=f"#model-{number}") if _has_examples(model) else model.model
    content = [
        element("p", element("b", name), element("span", f" · {counted(model.outputs, 'output')}", class_="faint")),
        element("div", *shares, class_="shares"),
        element("ul", *legend, class_="legend"),
    ]
    tallies = sorted([*model.errors, *model.notices, *model.unknown_markup], key=lambda tally: -tally.outputs)
    if tallies:
        named = ", ".join(f"{tally.name} ({tally.outputs:,})" for tally in tallies[:_MOST_NAMED])
        content.append(element("p", f"Most common: {named}", class_="faint"))
    return element("section", *content, class_="model")


def _share(count: int, model: ModelSurvey) -> str:
    """A rare fault is never rounded away."""
    share = count / model.outputs
    if 0 < share < 0.01:
        return "under 1%"
    if 0.99 < share < 1:
        return "over 99%"
    return f"{share:.0%}"


def _examples(model: ModelSurvey, survey: Survey) -> Iterator[Html]:
    for section, title in SECTIONS.items():
        for place, tally in enumerate(getattr(model, section)):
            if place == 0:
                yield element("h3", title)
            example = survey.example(model.model, section, tally.name)
            markup = tally.name if section == "unknown_markup" else ""
            yield _card(tally, example, markup, is_open=place < _MOST_OPEN)


def _card(tally: Tally, example: Example, markup: str, *, is_open: bool) -> Html:
    count = element("span", f" · {counted(tally.outputs, 'output')}", class_="faint")
    content = [element("summary", element("b", tally.name), count)]
    if tally.name in example.messages:
        content.append(element("p", example.messages[tally.name]))
    content.append(element("div", *_sides(example, markup), class_="sides"))
    source: _Content = [f"From {tally.source}."]
    if tally.replay:
        source += [" To see all of it: ", element("code", tally.replay)]
    content.append(element("p", *source, class_="faint"))
    return element("details", *content, open="" if is_open else None)


def _sides(example: Example, markup: str) -> list[Html]:
    before: dict[str, _Content] = {label: [] for label in example.before}
    after: dict[str, _Content] = {label: [] for label in example.after}
    for label in before | after:
        old, new = _marked(example.before.get(label, ""), example.after.get(label, ""), markup)
        before.get(label, []).extend(old)
        after.get(label, []).extend(new)
    if ERROR in after:  # The colour of an addition would make it look like a repair.
        after[ERROR] = [element("mark", example.after[ERROR])]
    if example.before == example.after:
        return [_side("The same without and with streamkit", before)]
    return [_side("Without streamkit", before), _side("With streamkit", after)]


def _side(title: str, parts: dict[str, _Content]) -> Html:
    rows = []
    for label, content in parts.items():
        rows += [element("dt", label), element("dd", *content)]
    return element("div", element("h4", title), element("dl", *rows) if rows else element("dl", _gap("nothing")))


def _marked(before: str, after: str, markup: str) -> tuple[_Content, _Content]:
    old: _Content = []
    new: _Content = []
    found = pieces(before, after)
    for piece in found[:_MOST_PIECES]:
        if piece.is_same:
            same = _with_markup(piece.before, markup)
            old += same
            new += same
            continue
        if piece.before:
            old.append(element("del", *_shortened(piece.before, _OF_A_CHANGE)))
        if piece.after:
            new.append(element("ins", *_shortened(piece.after, _OF_A_CHANGE)))
    if len(found) > _MOST_PIECES:
        rest = _gap(" [the rest is not shown]")
        return [*old, rest], [*new, rest]
    return old, new


def _with_markup(text: str, markup: str) -> _Content:
    if not markup or markup not in text:
        return _shortened(text, _OF_THE_SAME)
    opening, _, closing = text.partition(markup)
    return [*_shortened(opening, _OF_THE_SAME), element("mark", markup), *_shortened(closing, _OF_THE_SAME)]


def _shortened(text: str, at_each_end: int) -> _Content:
    if len(text) <= 3 * at_each_end:
        return [text]
    gap = _gap(f" [{len(text) - 2 * at_each_end:,} characters are not shown] ")
    return [text[:at_each_end], gap, text[-at_each_end:]]


def _gap(words: str) -> Html:
    return element("span", words, class_="gap")
