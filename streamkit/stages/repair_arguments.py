"""Makes each call's arguments a JSON object that fits its tool."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

from streamkit.arguments.convert import convert, depth_of, respelled, validator_for, violations, without_leaks
from streamkit.arguments.cursor import TooDeep
from streamkit.arguments.repair import Unrepairable, repair
from streamkit.arguments.schema import Schema
from streamkit.errors import Failure, StreamError, truncated_call
from streamkit.events import Answered, Ask, Event, Finish, Notice, ToolCall
from streamkit.jsontext import Json, dump
from streamkit.limits import exceeded
from streamkit.pipeline.stage import Context, RoutedStage
from streamkit.stages.duplicates import without_duplicates
from streamkit.stages.regeneration import regeneration_body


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
            if finish.cut_by or finish.at_token_limit:
                self._refuse_unfinished(finish)
            for place, call in enumerate(self._waiting):
                self._waiting[place] = yield from self._mend(call)
        except TooDeep:
            yield from self._fail(Failure(exceeded(self._context.limits, "depth")))
        except StreamError as error:
            yield from self._fail(Failure(error))
        else:
            yield from without_duplicates(self._waiting, self._tools)  # repair may show that two were the same
            yield finish

    def _refuse_unfinished(self, finish: Finish) -> None:
        for call in self._waiting:
            # No schema can tell whether the model had more to say, so here a missing brace counts too.
            is_open = call.broken and (finish.cut_by or repair(call.raw, None, self._depth) is Unrepairable.UNFINISHED)
            has_only_a_name = call is self._waiting[-1] and not (call.raw or call.arguments)
            if is_open or (has_only_a_name and self._schema(self._tools.resolve(call.name)).keys):
                raise truncated_call(finish.cut_by, call.raw, call.name)

    @property
    def _depth(self) -> int:
        return self._context.limits.depth

    def _schema(self, name: str | None) -> Schema:
        return Schema(self._tools.get(name or ""))

    def _mend(self, call: ToolCall) -> Generator[Event, None, ToolCall]:
        if call.extra.get("type") == "custom":  # its input is free text
            return call
        name = self._tools.resolve(call.name)
        if name is None and self._context.request.body:
            yield Notice("undeclared_call", "A call names a tool that the request does not declare.", call.name)
        elif name not in (None, call.name):
            yield Notice("tool_name", f"A call's name was corrected to {name!r}.", call.name)
            call = call.replace(name=name)
        if call.broken:
            call = yield from self._replace_broken(call)
        if depth_of(call.arguments) > self._depth:
            raise TooDeep
        return call if call.broken else (yield from self._fit(call))

    def _replace_broken(self, call: ToolCall) -> Generator[Event, None, ToolCall]:
        repaired = repair(call.raw, self._schema(call.name), self._depth)
        if not isinstance(repaired, Unrepairable):
            yield Notice(
                "repaired_arguments",
                f"{self._subject(call)} were not valid JSON, and were repaired.",
                call.raw,
            )
            return _changed(call, repaired, call.raw)
        fault = f"{self._subject(call)} {repaired.value}"
        if self.regenerate and repaired is not Unrepairable.SEVERAL and call.name in self._tools:
            schema = self._tools[call.name]
            usable = schema if schema and validator_for(schema) else None
            yield Ask(regeneration_body(self._context.request, self._context.profile, call, usable))
            if self._answer.only_observed:
                yield Notice("regenerated_arguments", f"{fault}, so the model would be asked for them again.", call.raw)
                return call
            if (arguments := self._regenerated(schema)) is not None:
                yield Notice("regenerated_arguments", f"{fault}, so the model wrote them again.", call.raw)
                return _changed(call, arguments, self._answer.text)
            cause = self._answer.fault or "Its answer does not fit the schema."
            fault += f", and asking the model again failed. {cause}"
        if self.pass_broken:
            yield Notice("broken_arguments", f"{self._subject(call)} {repaired.value}, and were passed on.", call.raw)
            return call
        raise StreamError(
            f"{fault.rstrip('.')}. The call was not delivered.",
            kind="invalid_arguments",
            remedy="Retry the request, or let the caller answer such calls with RepairArguments(pass_broken=True).",
            original=call.raw,
        )

    def _regenerated(self, schema: Json) -> Json | None:
        text = self._answer.text
        # A server that ignores `response_format` may wrap a sound answer in a fence.
        arguments = repair(text, None, self._depth) if text.strip() else None
        if not isinstance(arguments, dict):
            return None
        validator = validator_for(schema)
        return None if validator and violations(convert(arguments, validator, text), validator) else arguments

    def _fit(self, call: ToolCall) -> Generator[Event, None, ToolCall]:
        null_as_text = self._context.profile.writes_null_as_text
        arguments = without_leaks(call.arguments, self._schema(call.name), null_as_text=null_as_text)
        validator = validator_for(self._tools.get(call.name, {}))
        if validator is None:
            message = f"The schema of {call.name!r} is invalid or refers outside itself, so no value was converted."
            yield Notice("unusable_schema", message)
        else:
            arguments = convert(arguments, validator, call.raw)
        if dump(arguments) != dump(call.arguments):
            message = f"{self._subject(call)} had values of the wrong form, which were converted."
            yield Notice("converted_arguments", message, call.arguments_json)
            call = _changed(call, arguments, call.raw)
        if validator and violations(arguments, validator):
            message = f"{self._subject(call)} do not fit its schema, and were passed on."
            yield Notice("schema_violation", message, call.arguments_json)
        return call

    def _subject(self, call: ToolCall) -> str:
        # An undeclared name is the model's own text, which stays out of the log.
        return f"The arguments for {repr(call.name) if call.name in self._tools else 'a tool'}"


def _changed(call: ToolCall, arguments: Json, written: str) -> ToolCall:
    return call.replace(arguments=arguments, raw=respelled(arguments, written))
