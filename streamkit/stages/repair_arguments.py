"""Makes each call's arguments a JSON object that fits its tool."""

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
from streamkit.errors import StreamError, truncated_call
from streamkit.events import STOP_STRING, Notice, ToolCall
from streamkit.jsontext import Json, dump
from streamkit.limits import exceeded
from streamkit.pipeline import Context, Draft, Fault, Stage
from streamkit.stages.duplicates import without_duplicates
from streamkit.stages.surface_errors import call_cut_by

# A second try would have to choose between two things that the model has said.
_CONTRADICTORY = (Unrepairable.SEVERAL, Unrepairable.KEY_TWICE)


@dataclass(slots=True)
class _Mended:
    """One call after all that can be done without the model."""

    call: ToolCall
    notices: list[Notice]
    flaw: Unrepairable | None = None


@dataclass(kw_only=True)
class RepairArguments(Stage):
    """Repairs what has one reading, converts values by the schema, and names a fault for arguments that stay broken."""

    regenerate: bool = True
    """Whether arguments that repair would have to guess get the step's second try."""
    pass_broken: bool = False
    """Deliver arguments that stay broken, marked by `ToolCall.broken`, instead of failing the step."""

    def begin(self, context: Context) -> None:
        self._context, self._tools = context, context.request.tools
        self._depth = context.limits.depth

    def review(self, draft: Draft) -> Draft:
        earlier = draft.earlier
        mends_earlier = earlier and earlier.fault and earlier.fault.kind == "broken_arguments"
        if not (draft.calls or mends_earlier):
            return draft
        try:
            self._refuse_unfinished(draft)
            mended = [self._mend(call) for call in draft.calls]
        except TooDeep:
            raise exceeded(self._context.limits, "depth") from None
        if earlier and mends_earlier:
            mended = self._in_place_of_broken(earlier.calls, mended)
        # Repair may show that two calls were the same.
        calls = without_duplicates([each.call for each in mended], self._tools)
        notices = [notice for each in mended for notice in each.notices]
        draft = draft.replace(calls=tuple(calls), notices=(*draft.notices, *notices))
        broken = [each for each in mended if each.flaw]
        return self._with_fault(draft, broken) if broken else draft

    def _refuse_unfinished(self, draft: Draft) -> None:
        cut_by = call_cut_by(draft.finish)
        if not (cut_by or draft.finish.at_token_limit):
            return
        for call in draft.calls:
            # No schema can tell whether the model had more to say, so here a missing brace counts too.
            is_open = call.broken and (cut_by or repair(call.raw, None, self._depth) is Unrepairable.UNFINISHED)
            has_only_a_name = call is draft.calls[-1] and not (call.raw or call.arguments)
            lacks_arguments = has_only_a_name and self._schema(self._tools.resolve(call.name)).keys
            if is_open or lacks_arguments or cut_by == STOP_STRING:
                raise truncated_call(cut_by, call.raw, call.name)

    # One call

    def _mend(self, call: ToolCall) -> _Mended:
        mended = _Mended(call, [])
        if call.extra.get("type") == "custom":  # Its input is free text.
            return mended
        self._correct_name(mended)
        try:
            self._repair(mended)
            if not mended.flaw:
                self._fit_to_schema(mended)
        except KeyTwice:
            mended.flaw = Unrepairable.KEY_TWICE
        if mended.flaw:
            raw = call.raw or call.arguments_json
            mended.call = mended.call.replace(arguments={"INVALID_JSON": raw}, raw=raw)
        return mended

    def _correct_name(self, mended: _Mended) -> None:
        written = mended.call.name
        name = self._tools.resolve(written)
        if name is None and self._context.request.body:
            message = "A call names a tool that the request does not declare."
            mended.notices.append(Notice("undeclared_call", message, written))
        elif name is not None and name != written:
            mended.notices.append(Notice("tool_name", f"A call's name was corrected to {name!r}.", written))
            mended.call = mended.call.replace(name=name)

    def _repair(self, mended: _Mended) -> None:
        call = mended.call
        if not call.broken:
            with suppress(ValueError, RecursionError):
                load_once_keyed(call.raw)
            return
        repaired = repair(call.raw, self._schema(call.name), self._depth)
        if isinstance(repaired, Unrepairable):
            mended.flaw = repaired
            return
        message = f"{self._subject(call)} were not valid JSON, and were repaired."
        mended.notices.append(Notice("repaired_arguments", message, call.raw))
        mended.call = _changed(call, repaired)

    def _fit_to_schema(self, mended: _Mended) -> None:
        call, notices = mended.call, mended.notices
        if depth_of(call.arguments) > self._depth:
            raise TooDeep
        arguments, before = call.arguments, dump(call.arguments)
        null_as_text = self._context.profile.writes_null_as_text
        if "<" in before or (null_as_text and '"null"' in before):
            arguments = without_leaks(arguments, self._schema(call.name), null_as_text=null_as_text)
        if validator := validator_for(self._tools.get(call.name, {})):
            arguments = convert(arguments, validator, call.raw, call.name)
        else:
            message = f"The schema of {call.name!r} is invalid or refers outside itself, so no value was converted."
            notices.append(Notice("unusable_schema", message))
        if arguments is not call.arguments and dump(arguments) != before:
            message = f"{self._subject(call)} had values of the wrong form, which were converted."
            notices.append(Notice("converted_arguments", message, call.arguments_json))
            mended.call = call = _changed(call, arguments)
        if validator and not validator.is_valid(arguments):
            message = f"{self._subject(call)} do not fit its schema, and were passed on."
            notices.append(Notice("schema_violation", message, call.arguments_json))
        if has_rare_control(before):
            message = f"{self._subject(call)} hold a backspace or form feed, perhaps from a backslash left unescaped."
            notices.append(Notice("control_character", message, call.arguments_json))

    # Arguments that stay broken

    def _with_fault(self, draft: Draft, broken: list[_Mended]) -> Draft:
        is_worth_a_try = self.regenerate and all(self._may_be_written_again(each) for each in broken)
        kind = "broken_arguments" if is_worth_a_try else "invalid_arguments"
        cause = f"{self._complaint(broken[0])}."
        if not self.pass_broken:
            error = StreamError(
                f"{cause} The call was not delivered.",
                kind="invalid_arguments",
                remedy="Retry the request, perhaps with a lower temperature.",
                original=broken[0].call.raw,
            )
            return draft.replace(fault=Fault(cause, error=error, kind=kind))
        for each in broken:
            message = f"{self._complaint(each)}, and were passed on."
            draft = draft.with_notice(Notice("broken_arguments", message, each.call.raw))
        return draft.replace(fault=Fault(cause, kind=kind))

    def _may_be_written_again(self, broken: _Mended) -> bool:
        return broken.flaw not in _CONTRADICTORY and broken.call.name in self._tools

    def _in_place_of_broken(self, first_calls: tuple[ToolCall, ...], second_try: list[_Mended]) -> list[_Mended]:
        """The first try's calls, each broken one with the arguments that the second try has given it."""
        sound = [call.arguments for call in first_calls if not call.broken]
        unused = [each for each in second_try if not each.flaw and each.call.arguments not in sound]
        calls = []
        for call in first_calls:
            if not call.broken:
                calls.append(_Mended(call, []))
                continue
            again = next((each for each in unused if self._agrees(call, each.call)), None)
            if again is None:
                calls.append(self._mend(call))
                continue
            unused.remove(again)
            message = f"{self._subject(call)} could not be repaired, so the model wrote them again."
            notices = [Notice("regenerated_arguments", message, call.raw), *again.notices]
            calls.append(_Mended(again.call.replace(id=call.id), notices))
        return calls

    def _agrees(self, broken: ToolCall, again: ToolCall) -> bool:
        if again.name != broken.name:
            return False
        validator = validator_for(self._tools.get(again.name, {}))
        return (not validator or validator.is_valid(again.arguments)) and completes(broken.raw, again.arguments)

    def _schema(self, name: str | None) -> Schema:
        return Schema(self._tools.get(name or ""))

    def _complaint(self, broken: _Mended) -> str:
        return f"{self._subject(broken.call)} {broken.flaw.value if broken.flaw else ''}"

    def _subject(self, call: ToolCall) -> str:
        # An undeclared name is the model's own text, which stays out of the log.
        return f"The arguments for {repr(call.name) if call.name in self._tools else 'a tool'}"


def _changed(call: ToolCall, arguments: Json) -> ToolCall:
    return call.replace(arguments=arguments, raw=respelled(arguments, call.raw))
