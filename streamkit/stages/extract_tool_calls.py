"""Turns calls that were written as text into real ones."""

from collections.abc import Iterable, Iterator

from streamkit.dialects import DIALECTS, Dialect
from streamkit.dialects.dialect import Unmarked
from streamkit.dialects.finder import CallFinder, Found
from streamkit.dialects.scanner import Scanner
from streamkit.errors import Failure, truncated_call
from streamkit.events import Event, Finish, Notice, Reasoning, Text, ToolCall, ToolCallDelta
from streamkit.limits import exceeded
from streamkit.pipeline.stage import Context, RoutedStage
from streamkit.stages.duplicates import without_duplicates


class ExtractToolCalls(RoutedStage):
    """Reads calls to declared tools out of the text, in any dialect, and leaves the prose.

    `dialects` holds `Dialect` values and names of built-in ones. With `unmarked=False`, forms that
    have no marker (bare JSON, `name{…}`, `[f(x=1)]`) stay text.
    """

    def __init__(self, dialects: Iterable[Dialect | str] = DIALECTS, *, unmarked: bool = True) -> None:
        chosen = (
            dialect for given in ([dialects] if isinstance(dialects, str) else dialects) for dialect in _named(given)
        )
        self._dialects = tuple(dialect for dialect in chosen if unmarked or not isinstance(dialect, Unmarked))

    def begin(self, context: Context) -> None:
        self._context, request = context, context.request
        if not request.tools or request.body.get("tool_choice") == "none":
            self._scanner = Scanner(context.choice, context.limits)
            self._handlers = {Text: self._scanner.feed, Finish: self._flush_text, Failure: self._flush_text}
            return
        self._finder = self._new_finder()
        self._thoughts: list[str] = []
        self._thought_size = 0
        self._native: list[ToolCall] = []
        self._native_offsets: dict[str, int] = {}
        self._handlers = {
            Text: self._finder.feed,
            Reasoning: self._reasoning,
            ToolCallDelta: self._preview,
            ToolCall: self._native_call,
            Finish: self._finish,
            Failure: self._failure,
        }

    def _new_finder(self) -> CallFinder:
        context = self._context
        return CallFinder(context.choice, context.limits, self._dialects, context.request)

    def _flush_text(self, last: Finish | Failure) -> list[Event]:
        return [*self._scanner.finish(cut=False), last]

    def _reasoning(self, event: Reasoning) -> Event:
        self._thought_size += len(event.text)
        if self._thought_size <= self._context.limits.held_size:
            self._thoughts.append(event.text)
        else:  # too long to hold, which matters only if the step gives nothing else
            self._thoughts.clear()
        return event

    def _preview(self, event: ToolCallDelta) -> Event:
        if event.id not in self._native_offsets:
            self._native_offsets[event.id] = self._finder.offset
        return event

    def _native_call(self, call: ToolCall) -> list[Event]:
        self._native.append(call)
        return []

    def _failure(self, failure: Failure) -> Iterator[Event]:
        yield from self._finder.finish(cut=True)
        if self._finder.cut_markup:
            yield Notice("withheld_call", "The response failed inside a call written as text.", self._finder.cut_markup)
        yield from self._calls(self._finder.found)
        yield failure

    def _finish(self, finish: Finish) -> Iterator[Event]:
        finder = self._finder
        was_cut = bool(finish.cut_by) or finish.at_token_limit
        yield from finder.finish(cut=was_cut)
        found = finder.found
        if not (found or self._native or finder.has_spoken or was_cut):
            found = self._ending_the_reasoning()
        yield from self._calls(found)
        if finder.cut_markup:
            yield Failure(truncated_call(finish.cut_by, finder.cut_markup))
        elif found and (finish.cut_by or (was_cut and found[-1].closed_by_end)):
            yield Failure(truncated_call(finish.cut_by, found[-1].markup, found[-1].calls[-1].name))
        else:
            yield finish

    def _ending_the_reasoning(self) -> list[Found]:
        if self._thought_size > self._context.limits.held_size:
            raise exceeded(self._context.limits, "held_size")
        finder = self._new_finder()
        early = finder.feed(Text("".join(self._thoughts)))
        for event in (*(early if isinstance(early, list) else ()), *finder.finish(cut=False)):
            if isinstance(event, Failure):
                raise event.error
        return finder.found[finder.found_before_last_prose :]

    def _calls(self, found: list[Found]) -> Iterator[Event]:
        """All the step's calls, in the order of their writing."""
        placed: list[tuple[int, ToolCall]] = []
        offset = 0
        for call in self._native:
            offset = self._native_offsets.get(call.id, offset)
            placed.append((offset, call))
        for item in found:
            message = f"A tool call arrived as text ({item.dialect}) and was recovered. Check the server's tool parser."
            yield Notice("text_call", message, item.markup)
            placed += ((item.offset, self._recovered(call)) for call in item.calls)
        if found:
            placed.sort(key=lambda entry: entry[0])
        yield from without_duplicates([call for _, call in placed], self._context.request.tools)

    def _recovered(self, call: ToolCall) -> ToolCall:
        signature = self._context.profile.stand_in_signature
        extra = {"extra_content": {"google": {"thought_signature": signature}}} if signature else {}
        return call.replace(recovered=True, extra=extra)


def _named(dialect: Dialect | str) -> list[Dialect]:
    if isinstance(dialect, Dialect):
        return [dialect]
    if not (dialects := [known for known in DIALECTS if known.name == dialect]):
        names = ", ".join(sorted({known.name for known in DIALECTS}))
        raise ValueError(f"There is no dialect {dialect!r}. Give a Dialect, or one of these names: {names}.")
    return dialects
