"""Turns calls that were written as text into real ones."""

from collections.abc import Iterable, Iterator

from streamkit.dialects import DIALECTS, Dialect
from streamkit.dialects.dialect import Unmarked
from streamkit.dialects.finder import CallFinder
from streamkit.dialects.found import Found
from streamkit.dialects.reader import CallReader, table_for
from streamkit.dialects.reasoning import PLAIN_BLOCKS, Block
from streamkit.dialects.refusals import REFUSALS
from streamkit.dialects.tokens import TokenScanner
from streamkit.dialects.unknown import unknown_markup
from streamkit.errors import Failure, truncated_call
from streamkit.events import TOKEN_LIMIT, Event, Finish, Notice, Reasoning, Text, ToolCall, ToolCallDelta
from streamkit.limits import exceeded
from streamkit.markdown import code_in
from streamkit.pipeline.draft import Draft
from streamkit.pipeline.stage import Context, Passage, RoutedStage, Stage
from streamkit.stages.duplicates import without_duplicates
from streamkit.stages.surface_errors import call_cut_by

# A lost call stands at the end of an answer, so only that much of a long one is searched.
_REVIEWED_SIZE = 24_000


def further_blocks(context: Context) -> tuple[Block, ...]:
    """The reasoning markers that count for this response alone: its profile's, and those given to a stage."""
    blocks = [PLAIN_BLOCKS[name] for name in context.profile.plain_reasoning_blocks]
    for stage in context.stages:
        blocks += getattr(stage, "reasoning_blocks", ())
    return tuple(blocks)


def known_dialects(stages: Iterable[Stage]) -> Iterator[Dialect]:
    """The built-in ones, and those that were given to a stage."""
    yield from DIALECTS
    for stage in stages:
        if isinstance(stage, ExtractToolCalls):
            yield from stage.dialects


def as_ended(last: Finish | Failure, scanner: TokenScanner) -> Finish | Failure:
    """A limit that cut only an imagined turn did not cut the step."""
    if isinstance(last, Finish) and scanner.turn_end is not None and _cause_of_cut(last):
        return Finish("stop")
    return last


def _cause_of_cut(finish: Finish) -> str:
    """What ended the step before the model did, or nothing."""
    cause = call_cut_by(finish)
    if not cause and finish.at_token_limit:
        return TOKEN_LIMIT
    return cause


def _refusal(kind: str, markup: str) -> Notice:
    return Notice(kind, REFUSALS[kind], markup)


class ExtractToolCalls(RoutedStage):
    """Reads calls to declared tools out of the text, in any dialect, and leaves the prose.

    `dialects` holds `Dialect` values and names of built-in ones. With `unmarked=False`, forms that
    have no marker (bare JSON, `name{…}`, `[f(x=1)]`) stay text.
    """

    def __init__(self, dialects: Iterable[Dialect | str] = DIALECTS, *, unmarked: bool = True) -> None:
        if isinstance(dialects, str):
            dialects = [dialects]
        chosen = [dialect for given in dialects for dialect in _named(given)]
        self.dialects = tuple(dialect for dialect in chosen if unmarked or not isinstance(dialect, Unmarked))

    def begin(self, context: Context) -> None:
        self._context = context
        if not context.request.allows_calls:  # control tokens are still to be removed
            self._scanner = TokenScanner(context.choice, context.limits, further_blocks(context))
            self._handlers = {Text: self._scanner.feed, Finish: self._flush_text, Failure: self._flush_text}
            return
        self._scanner = self._finder = self._new_finder()
        if context.for_framework:
            self._finder.previews = {}
        self._thoughts = bytearray()  # a string for each token would take fifteen times the memory
        self._thought_size = 0
        self._native: list[ToolCall] = []
        self._native_offsets: dict[str, int] = {}
        self._handlers = {
            Text: self._finder.feed,
            Reasoning: self._reasoning,
            ToolCallDelta: self._native_delta,
            ToolCall: self._native_call,
            Finish: self._finish,
            Failure: self._failure,
        }

    def _passage(self, kind: type[Event]) -> Passage | None:
        most = self._context.limits.held_size
        if kind is Reasoning:
            return Passage(most)
        watch = self._scanner.watch()
        return Passage(most, watch) if watch else None

    def review(self, draft: Draft) -> Draft:
        """Report markup that stayed in the answer, because no dialect knows it or the request allows no calls."""
        text = _end_of(draft.text)
        unknown = unknown_markup(text, draft.request, known_dialects(self._context.stages))
        if unknown:
            message = "The text holds markup that no dialect knows, so a call may be lost. See `streamkit survey`."
            draft = draft.with_notice(Notice("unknown_markup", message, "\n".join(unknown)))
        if not draft.request.allows_calls:
            reader = CallReader(table_for(self.dialects), draft.request.tools, self._context.limits.depth)
            unasked = [parse.written for parse in reader.calls_in(text)]
            if unasked:
                draft = draft.with_notice(_refusal("unasked_call", "\n".join(unasked)))
        return draft

    def _new_finder(self) -> CallFinder:
        context = self._context
        return CallFinder(context.choice, context.limits, further_blocks(context), self.dialects, context.request)

    def _flush_text(self, last: Finish | Failure) -> list[Event]:
        return [*self._scanner.finish(cut=False), as_ended(last, self._scanner)]

    def _reasoning(self, event: Reasoning) -> Event:
        self._thought_size += len(event.text)
        if self._thought_size <= self._context.limits.held_size:
            self._thoughts += event.text.encode("utf-8", "surrogatepass")
        else:  # too long to hold, which matters only if the step gives nothing else
            self._thoughts.clear()
        return event

    def _all_thoughts(self) -> str:
        return self._thoughts.decode("utf-8", "surrogatepass") + "".join(self._finder.thoughts)

    def _native_delta(self, event: ToolCallDelta) -> Event:
        """Note where in the text each native call began, so that all calls can keep their order."""
        if event.id not in self._native_offsets:
            self._native_offsets[event.id] = self._finder.offset
            self._finder.has_native_call = True
        return event

    def _native_call(self, call: ToolCall) -> list[Event]:
        self._native.append(call)
        self._finder.has_native_call = True
        return []

    def _failure(self, failure: Failure) -> Iterator[Event]:
        yield from self._finder.finish(cut=True)
        if self._finder.cut_markup:
            yield Notice("withheld_call", "The response failed inside a call written as text.", self._finder.cut_markup)
        yield from self._calls(self._finder.found)
        yield failure

    def _finish(self, finish: Finish) -> Iterator[Event]:
        finder = self._finder
        yield from finder.finish(cut=bool(_cause_of_cut(finish)))
        last = as_ended(finish, finder)
        cut_by = _cause_of_cut(finish) if last is finish else ""

        found = finder.found
        drafts = list(finder.calls_in(self._all_thoughts()))
        if not (found or self._native or finder.has_spoken or cut_by):
            found = self._ending_the_reasoning()
            made_count = sum(item.markup in drafts for item in found)
            drafts = drafts[: len(drafts) - made_count]
        for markup in drafts:
            yield _refusal("drafted_call", markup)
        yield from self._calls(found)

        if finder.cut_markup:
            yield Failure(truncated_call(cut_by, finder.cut_markup))
        elif found and cut_by and (call_cut_by(finish) or found[-1].closed_by_end):
            yield Failure(truncated_call(cut_by, found[-1].markup, found[-1].calls[-1].name))
        else:
            yield last

    def _ending_the_reasoning(self) -> list[Found]:
        """The calls that end the reasoning. Qwen and Gemma make calls so, without closing the block first."""
        if self._thought_size > self._context.limits.held_size:
            raise exceeded(self._context.limits, "held_size")
        finder = self._new_finder()
        output = finder.feed(Text(self._all_thoughts()))
        events = [output] if isinstance(output, Event) else output
        for event in (*events, *finder.finish(cut=False)):
            if isinstance(event, Failure):
                raise event.error
        return finder.found[finder.found_before_last_prose :]

    def _calls(self, found: list[Found]) -> Iterator[Event]:
        """All the step's calls, in the order of their writing."""
        placed: list[tuple[int, ToolCall]] = []
        offset = 0
        for call in self._native:
            offset = self._native_offsets.get(call.id, offset)
            if self._finder.calls_end is not None and offset > self._finder.calls_end:
                yield _refusal("imagined_call", f"{call.name}({call.raw})")
            else:
                placed.append((offset, call))
        for item in found:
            message = f"A tool call arrived as text ({item.dialect}) and was recovered."
            yield Notice("text_call", f"{message} If many do, check the server's tool parser.", item.markup)
            placed += ((item.offset, self._recovered(call)) for call in item.calls)
        if found:
            placed.sort(key=lambda entry: entry[0])
        yield from without_duplicates([call for _, call in placed], self._context.request.tools)

    def _recovered(self, call: ToolCall) -> ToolCall:
        signature = self._context.profile.stand_in_signature
        extra = {"extra_content": {"google": {"thought_signature": signature}}} if signature else {}
        return call.replace(recovered=True, extra=extra)


def _end_of(text: str) -> str:
    """The end of a long answer, from a place outside code. From inside a fence, its closer would seem to open one."""
    start = len(text) - _REVIEWED_SIZE
    if start <= 0:
        return text
    for code_start, code_end in code_in(text):
        if code_start >= start:
            break
        if code_end is None:
            return ""
        start = max(start, code_end)
    return text[start:]


def _named(dialect: Dialect | str) -> list[Dialect]:
    if isinstance(dialect, Dialect):
        return [dialect]
    dialects = [known for known in DIALECTS if known.name == dialect]
    if not dialects:
        names = ", ".join(sorted({known.name for known in DIALECTS}))
        raise ValueError(f"There is no dialect {dialect!r}. Give a Dialect, or one of these names: {names}.")
    return dialects
