"""Adds findings up. What it keeps is bounded, however many outputs there are."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from streamkit.pipeline import Pipeline
from streamkit.request import Request
from streamkit.survey.examples import Example, example_of
from streamkit.survey.findings import as_in_the_proxy, examine
from streamkit.survey.report import ModelSurvey, SurveyReport, Tally
from streamkit.survey.samples import Sample, Unreadable
from streamkit.survey.tools import STAND_IN
from streamkit.wire.recording import Recording

NO_MODEL, OTHER_MODELS = "(no model named)", "(other models)"
MOST_MODELS, MOST_RANKED = 100, 25

_MOST_COUNTED, _MOST_TOOLS, _MOST_CAUSES, _LONGEST_NAME = 200, 100, 10, 200

Save = Callable[[Recording], str | None]
"""Saves an example, and gives the command that replays it."""


class _Ranking:
    """Counts names, and keeps the shortest example of each."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, tuple[str, Recording]] = {}

    def add(self, name: str, source: str, recording: Recording) -> None:
        if name not in self._counts and len(self._counts) >= _MOST_COUNTED:
            # The rarer half makes room, so that what is common only late in a log still shows.
            self._counts = Counter(dict(self._counts.most_common(_MOST_COUNTED // 2)))
            self._examples = {kept: self._examples[kept] for kept in self._counts}
        self._counts[name] += 1
        if name not in self._examples or len(recording.body) < len(self._examples[name][1].body):
            self._examples[name] = source, recording

    def example(self, name: str) -> Recording:
        return self._examples[name][1]

    def tallies(self, save: Save) -> list[Tally]:
        return [
            Tally(name=name, outputs=count, source=self._examples[name][0], replay=save(self._examples[name][1]))
            for name, count in sorted(self._counts.items(), key=lambda pair: (-pair[1], pair[0]))[:MOST_RANKED]
        ]


@dataclass
class _Counts:
    fates: Counter[str] = field(default_factory=Counter)
    rankings: defaultdict[str, _Ranking] = field(default_factory=lambda: defaultdict(_Ranking))


class Survey:
    """Takes outputs one by one, and gives the report."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = as_in_the_proxy(pipeline)
        self._models: defaultdict[str, _Counts] = defaultdict(_Counts)
        self._assumed_tools: set[str] = set()
        self._causes: list[str] = []
        self.outputs = self._without_request = self._unreadable = 0

    def add(self, entry: Sample | Unreadable) -> None:
        if isinstance(entry, Unreadable):
            self._unreadable += 1
            if len(self._causes) < _MOST_CAUSES:
                self._causes.append(str(entry))
            return
        finding, model = examine(entry, self._pipeline), entry.model[:_LONGEST_NAME] or NO_MODEL
        counts = self._models[model if model in self._models or len(self._models) < MOST_MODELS else OTHER_MODELS]
        counts.fates[finding.fate] += 1
        found = {"notices": finding.notices, "errors": filter(None, [finding.error]), "unknown_markup": finding.markup}
        for ranking, names in found.items():
            for name in names:
                counts.rankings[ranking].add(name, entry.source, finding.recording)
        self.outputs += 1
        if not entry.knows_tools:
            self._without_request += 1
            if len(self._assumed_tools) < _MOST_TOOLS:
                self._assumed_tools.update(Request(finding.recording.request).tools)

    def example(self, model: str, section: str, name: str) -> Example:
        """The one that a tally of the report points to. `section` is the list that holds the tally."""
        return example_of(self._models[model].rankings[section].example(name), self._pipeline)

    def report(self, save: Save, *, interrupted: bool = False) -> SurveyReport:
        """The models with the most outputs come first."""
        models = []
        for model, counts in self._models.items():
            figures: dict[str, Any] = {name: ranking.tallies(save) for name, ranking in counts.rankings.items()}
            figures.update(counts.fates)
            models.append(ModelSurvey(model=model, outputs=counts.fates.total(), **figures))
        return SurveyReport(
            outputs=self.outputs,
            models=sorted(models, key=lambda entry: (-entry.outputs, entry.model)),
            without_request=self._without_request,
            assumed_tools=sorted(self._assumed_tools - {STAND_IN}),
            unreadable=self._unreadable,
            first_unreadable=self._causes,
            interrupted=interrupted,
        )
