"""Makes each call's arguments a JSON object that fits its tool."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass

from streamkit.arguments.agreement import completes
from streamkit.arguments.convert import convert
from streamkit.arguments.cursor import TooDeep
from streamkit.arguments.leaks import without_leaks
from streamkit.arguments.lenient import KeyTwice, depth_of, load_once_keyed
from streamkit.arguments.repair import Unrepairable, repair
from streamkit.arguments.schema import Schema
from streamkit.arguments.validation import validator_for
from streamkit.arguments.written import has_rare_control, respelled
from streamkit.errors import Failure, StreamError, truncated_call
from streamkit.events import STOP_STRING, Answered, Ask, Event, Finish, Notice, ToolCall
from streamkit.jsontext import Json, dump
from streamkit.limits import exceeded
from streamkit.pipeline.stage import Context, RoutedStage
from streamkit.stages.duplicates import without_duplicates
from streamkit.stages.regeneration import refuses_schema, regeneration_body
from streamkit.stages.surface_errors import call_cut_by

_Mending = Generator[Event, None, ToolCall]
# A second writing would have to choose between two things that the model has said.
_CONTRADICTORY = (Unrepairable.SEVERAL, Unrepairable.KEY_TWICE)


@dataclass(kw_only=True)
class RepairArguments(RoutedStage):
    """Repairs what has one reading, has the model write the rest again, and converts values by the schema."""

    regenerate: bool = True
    """Whether to send the model a second request when repair would have to guess."""
    pass_broken: bool = False
    """Deliver arguments that stay broken, marked by `ToolCall.broken`, instead of failing the step."""

    def begin(self, context: Context) -> None:
        self._handlers = {
            ToolCall: self._hold,
            Finish: self._start,
            Answered: self._resume,
            Failure: self._fail,
        }
        self._context, self._tools = context, context.request.tools
        self._waiting: list[ToolCall] = []

    def _hold(self, call: ToolCall) -> list[Event]:
        self._waiting.append(call)
        return []

    def _fail(self, failure: Failure) -> list[Event]:
        return [*self._waiting, failure]

    def _start(self, finish: Finish) -> Iterator[Event]:
        self._work = self._mend_all(finish)
        return self._resume(None)

    def _resume(self, answer: Answered | None) -> Iterator[Event]:
        """Work on until the model is needed."""
        self._answer = answer or Answered()
        for event in self._work:
            yield event
            if isinstance(event, Ask):
                return

    def _mend_all(self, finish: Finish) -> Iterator[Event]:
        try:
            if (cut_by := call_cut_by(finish)) or finish.at_token_limit:
                self._refuse_unfinished(cut_by)
            yield from self._mend_waiting()
        except TooDeep:
            yield from self._fail(Failure(exceeded(self._context.limits, "depth")))
        except StreamError as error:
            yield from self._fail(Failure(error))
        else:
            yield from without_duplicates(self._waiting, self._tools)  # repair may show that two were the same
            yield finish

    def _refuse_unfinished(self, cut_by: str) -> None:
        for call in self._waiting:
            # No schema can tell whether the model had more to say, so here a missing brace counts too.
            is_open = call.broken and (cut_by or repair(call.raw, None, self._depth) is Unrepairable.UNFINISHED)
            has_only_a_name = call is self._waiting[-1] and not (call.raw or call.arguments)
            if (
                is_open
                or cut_by == STOP_STRING
                or (has_only_a_name and self._schema(self._tools.resolve(call.name)).keys)
            ):
                raise truncated_call(cut_by, call.raw, call.name)

    @property
    def _depth(self) -> int:
        return self._context.limits.depth

    def _schema(self, name: str | None) -> Schema:
        return Schema(self._tools.get(name or ""))

    def _mend_waiting(self) -> Iterator[Event]:
        """All that can be done here comes first, so that the model is not asked for a step that fails anyway."""
        faults: dict[int, Unrepairable] = {}
        for place, call in enumerate(self._waiting):
            if call.extra.get("type") == "custom":  # its input is free text
                continue
            self._waiting[place] = call = yield from self._named(call)
            if isinstance(mended := (yield from self._mend(call)), Unrepairable):
                faults[place] = mended
            else:
                self._waiting[place] = mended
        wanted = [place for place, fault in faults.items() if self._may_regenerate(self._waiting[place], fault)]
        obstacle = ""
        if len(wanted) > max(allowed := self._context.limits.second_tries, 1):
            obstacle = (
                f", and {len(wanted)} calls would have to be written again while Limits.second_tries is {allowed}"
            )
            wanted = []
        for place in sorted(faults, key=set(wanted).__contains__):
            call, fault = self._waiting[place], faults[place]
            mending = self._regenerate(call, fault) if place in wanted else self._give_up(call, fault, obstacle)
            self._waiting[place] = yield from mending

    def _named(self, call: ToolCall) -> _Mending:
        name = self._tools.resolve(call.name)
        if name is None and self._context.request.body:
            yield Notice("undeclared_call", "A call names a tool that the request does not declare.", call.name)
        elif name not in (None, call.name):
            yield Notice("tool_name", f"A call's name was corrected to {name!r}.", call.name)
            return call.replace(name=name)
        return call

    def _mend(self, call: ToolCall) -> Generator[Event, None, ToolCall | Unrepairable]:
        if call.broken:
            if isinstance(repaired := repair(call.raw, self._schema(call.name), self._depth), Unrepairable):
                return repaired
            message = f"{self._subject(call)} were not valid JSON, and were repaired."
            yield Notice("repaired_arguments", message, call.raw)
            call = _changed(call, repaired, call.raw)
        else:
            try:
                with suppress(ValueError, RecursionError):
                    load_once_keyed(call.raw)
            except KeyTwice:
                return Unrepairable.KEY_TWICE
        return (yield from self._fit(call))

    def _may_regenerate(self, call: ToolCall, fault: Unrepairable) -> bool:
        return self.regenerate and fault not in _CONTRADICTORY and call.name in self._tools

    def _regenerate(self, call: ToolCall, fault: Unrepairable) -> _Mending:
        request, profile, schema = self._context.request, self._context.profile, self._tools[call.name]
        validator = validator_for(schema) if schema else None
        yield Ask(regeneration_body(request, profile, call, validator.schema if validator else None))
        if validator and refuses_schema(self._answer.status, self._answer.fault):
            yield Ask(regeneration_body(request, profile, call, validator.schema, enforced=False))
        broken, text = f"{self._subject(call)} {fault.value}", self._answer.text
        if self._answer.only_observed:
            yield Notice("regenerated_arguments", f"{broken}, so the model would be asked for them again.", call.raw)
            return call
        # A server that ignores `response_format` may wrap a sound answer in a fence.
        arguments = repair(text, None, self._depth) if text.strip() else None
        cause = self._answer.fault or "Its answer does not fit the schema."
        if isinstance(arguments, dict) and (not validator or validator.is_valid(convert(arguments, validator, text))):
            if depth_of(arguments) > self._depth:
                raise TooDeep
            if not completes(call.raw, arguments):
                cause = "Its answer contradicts what it had written."
            else:
                yield Notice("regenerated_arguments", f"{broken}, so the model wrote them again.", call.raw)
                if isinstance(fitted := (yield from self._fit(_changed(call, arguments, text))), ToolCall):
                    return fitted
        return (yield from self._give_up(call, fault, f", and asking the model again failed. {cause.rstrip('.')}"))

    def _give_up(self, call: ToolCall, fault: Unrepairable, obstacle: str) -> _Mending:
        if not self.pass_broken:
            raise StreamError(
                f"{self._subject(call)} {fault.value}{obstacle}. The call was not delivered.",
                kind="invalid_arguments",
                remedy="Retry the request, or let the caller answer such calls with RepairArguments(pass_broken=True).",
                original=call.raw,
            )
        yield Notice("broken_arguments", f"{self._subject(call)} {fault.value}, and were passed on.", call.raw)
        raw = call.raw or call.arguments_json
        return call.replace(arguments={"INVALID_JSON": raw}, raw=raw)

    def _fit(self, call: ToolCall) -> Generator[Event, None, ToolCall | Unrepairable]:
        if depth_of(call.arguments) > self._depth:
            raise TooDeep
        arguments, before = call.arguments, dump(call.arguments)
        null_as_text = self._context.profile.writes_null_as_text
        if "<" in before or (null_as_text and '"null"' in before):
            try:
                arguments = without_leaks(arguments, self._schema(call.name), null_as_text=null_as_text)
            except KeyTwice:
                return Unrepairable.KEY_TWICE
        if validator := validator_for(self._tools.get(call.name, {})):
            arguments = convert(arguments, validator, call.raw, call.name)
        else:
            message = f"The schema of {call.name!r} is invalid or refers outside itself, so no value was converted."
            yield Notice("unusable_schema", message)
        if arguments is not call.arguments and dump(arguments) != before:
            message = f"{self._subject(call)} had values of the wrong form, which were converted."
            yield Notice("converted_arguments", message, call.arguments_json)
            call = _changed(call, arguments, call.raw)
        if validator and not validator.is_valid(arguments):
            message = f"{self._subject(call)} do not fit its schema, and were passed on."
            yield Notice("schema_violation", message, call.arguments_json)
        if has_rare_control(before):
            message = f"{self._subject(call)} hold a backspace or form feed, perhaps from a backslash left unescaped."
            yield Notice("control_character", message, call.arguments_json)
        return call

    def _subject(self, call: ToolCall) -> str:
        # An undeclared name is the model's own text, which stays out of the log.
        return f"The arguments for {repr(call.name) if call.name in self._tools else 'a tool'}"


def _changed(call: ToolCall, arguments: Json, written: str) -> ToolCall:
    return call.replace(arguments=arguments, raw=respelled(arguments, written))
