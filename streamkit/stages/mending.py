"""All that can be done for one call without asking the model again."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from streamkit.arguments.backslashes import reread
from streamkit.arguments.convert import convert
from streamkit.arguments.cursor import TooDeep
from streamkit.arguments.leaks import without_leaks
from streamkit.arguments.lenient import KeyTwice, depth_of, load_once_keyed
from streamkit.arguments.repair import Unrepairable, repair
from streamkit.arguments.schema import Schema
from streamkit.arguments.validation import Validator, validator_for
from streamkit.digits import dump_exact
from streamkit.events import Notice, ToolCall
from streamkit.jsontext import Json, dump, load, load_object
from streamkit.pipeline import Context

_BACKSPACE_OR_FORM_FEED = re.compile(r"\\[bf]")


@dataclass(slots=True)
class Mended:
    """A call, with a notice for each change. If it has a flaw, the call is marked as broken."""

    call: ToolCall
    notices: list[Notice] = field(default_factory=list)
    flaw: Unrepairable | None = None


class Mender:
    """Mends the calls that answer one request. Raises `TooDeep` for arguments that nest past the limit."""

    def __init__(self, context: Context) -> None:
        self._request, self._tools = context.request, context.request.tools
        self._depth = context.limits.depth
        self._null_as_text = context.profile.writes_null_as_text

    def mend(self, call: ToolCall) -> Mended:
        if call.extra.get("type") == "custom":  # Its input is free text.
            return Mended(call)
        named = self._with_declared_name(call)
        mended = Mended(named.call, list(named.notices))
        try:
            self._read(mended)
            if not mended.flaw:
                self._fit_to_schema(mended)
        except KeyTwice:
            mended.flaw = Unrepairable.KEY_TWICE
        if not mended.flaw:
            return mended
        raw = call.raw or call.arguments_json
        return Mended(named.call.replace(arguments={"INVALID_JSON": raw}, raw=raw), named.notices, mended.flaw)

    def fits(self, call: ToolCall) -> bool:
        """Whether the arguments pass the tool's schema. They do if that is unusable."""
        validator = validator_for(self._tools.get(call.name, {}))
        return not validator or validator.is_valid(call.arguments)

    def schema(self, name: str) -> Schema:
        return Schema(self._tools.get(self._tools.resolve(name) or ""))

    def subject(self, call: ToolCall) -> str:
        """How a notice about the call begins. An undeclared name is the model's own text, and stays out of the log."""
        return f"The arguments for {call.name!r}" if call.name in self._tools else "The arguments for a tool"

    def _with_declared_name(self, call: ToolCall) -> Mended:
        name = self._tools.resolve(call.name)
        if name is None and self._request.body:
            message = "A call names a tool that the request does not declare. Answer it with an error."
            return Mended(call, [Notice("undeclared_call", message, call.name)])
        if name is not None and name != call.name:
            message = f"A call's name was corrected to {name!r}. No action is needed."
            return Mended(call.replace(name=name), [Notice("tool_name", message, call.name)])
        return Mended(call)

    def _read(self, mended: Mended) -> None:
        """Makes the arguments valid JSON that says what the model meant."""
        written = mended.call.raw
        has_kept_backslashes = self._keep_backslashes(mended, written)
        self._repair(mended, written)
        # Strings in other quotes, as in a Python call, can be reread only now that they are JSON.
        may_have_other_quotes = not written or ("\\" in written and load_object(written) is None)
        if may_have_other_quotes and not (has_kept_backslashes or mended.flaw):
            self._keep_backslashes(mended, mended.call.arguments_json)

    def _keep_backslashes(self, mended: Mended, text: str) -> bool:
        rereading = reread(text, self._request.as_given.messages)
        if rereading is None:
            return False
        call = mended.call
        mended.call = call.replace(
            arguments=ToolCall.from_text(call.name, rereading.text).arguments, raw=rereading.text
        )
        reason = "the messages show them" if rereading.has_evidence else "they form a path, a pattern or a formula"
        message = (
            f"{self.subject(call)} had backslashes that were not escaped. They were kept, since {reason}. "
            "No action is needed."
        )
        mended.notices.append(Notice("kept_backslashes", message, text))
        return True

    def _repair(self, mended: Mended, written: str) -> None:
        call = mended.call
        if not call.broken:
            with suppress(ValueError, RecursionError):
                load_once_keyed(call.raw)  # The server's reading has kept the last value of a key that came twice.
            return
        repaired = repair(call.raw, self.schema(call.name), self._depth)
        if isinstance(repaired, Unrepairable):
            mended.flaw = repaired
            return
        message = f"{self.subject(call)} were not valid JSON, and were repaired. If many are, make the tool strict."
        mended.notices.append(Notice("repaired_arguments", message, written))
        mended.call = self._with_arguments(call, repaired)

    def _fit_to_schema(self, mended: Mended) -> None:
        if depth_of(mended.call.arguments) > self._depth:
            raise TooDeep
        name, subject = mended.call.name, self.subject(mended.call)
        validator = validator_for(self._tools.get(name, {}))
        if not validator:
            message = (
                f"The schema of {name!r} is invalid or refers outside itself, so no value was converted. "
                "Correct it, or write its references out."
            )
            mended.notices.append(Notice("unusable_schema", message))

        text = dump(mended.call.arguments)
        may_have_leaks = "<" in text or (self._null_as_text and '"null"' in text)
        if may_have_leaks or not self.fits(mended.call):
            self._convert(mended, validator, may_have_leaks=may_have_leaks)
            if not self.fits(mended.call):
                message = f"{subject} do not fit its schema, and were passed on. Answer the call with an error."
                mended.notices.append(Notice("schema_violation", message, mended.call.arguments_json))
        if _BACKSPACE_OR_FORM_FEED.search(text.replace("\\\\", "")):
            message = f"{subject} hold a backspace or form feed that may be meant, and were passed on. Check the value."
            mended.notices.append(Notice("control_character", message, mended.call.arguments_json))

    def _convert(self, mended: Mended, validator: Validator | None, *, may_have_leaks: bool) -> None:
        call, written = mended.call, mended.call.arguments_json
        arguments = original = load_once_keyed(written)  # This reading keeps each number's digits.
        if may_have_leaks:
            arguments = without_leaks(arguments, self.schema(call.name), null_as_text=self._null_as_text)
        if validator:
            arguments = convert(arguments, validator, written, call.name)
        if arguments is not original and dump(arguments) != dump(call.arguments):
            message = f"{self.subject(call)} had values of the wrong form, which were converted. No action is needed."
            mended.notices.append(Notice("converted_arguments", message, written))
            mended.call = self._with_arguments(call, arguments)

    def _with_arguments(self, call: ToolCall, arguments: Json) -> ToolCall:
        """A call holds plain floats, so only its text keeps the digits of its numbers."""
        if depth_of(arguments) > self._depth:
            raise TooDeep
        raw = dump_exact(arguments)
        return call.replace(arguments=load(raw), raw=raw)
