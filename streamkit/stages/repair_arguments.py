"""Makes each call's arguments a JSON object that fits its tool."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamkit.arguments.agreement import completes
from streamkit.arguments.cursor import TooDeep
from streamkit.arguments.repair import Unrepairable, repair
from streamkit.digits import load_exact
from streamkit.errors import StreamError, truncated_call
from streamkit.events import STOP_STRING, Notice, ToolCall
from streamkit.jsontext import Json
from streamkit.limits import exceeded
from streamkit.pipeline import Context, Draft, Fault, Stage
from streamkit.stages.duplicates import without_duplicates
from streamkit.stages.mending import Mended, Mender
from streamkit.stages.surface_errors import call_cut_by

# A second try would have to choose between two things that the model has said.
_CONTRADICTORY = (Unrepairable.SEVERAL, Unrepairable.KEY_TWICE)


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
        self._mender = Mender(context)

    def review(self, draft: Draft) -> Draft:
        earlier = draft.earlier
        mends_earlier = earlier and earlier.fault and earlier.fault.kind == "broken_arguments"
        if not (draft.calls or mends_earlier):
            return draft
        try:
            self._refuse_unfinished(draft)
            mended = [self._mender.mend(call) for call in draft.calls]
        except TooDeep:
            raise exceeded(self._context.limits, "depth") from None
        if earlier and mends_earlier:
            second_try = mended
            mended = self._in_place_of_broken(earlier.calls, second_try)
            draft = _noting_the_others(draft, second_try, mended)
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
            lacks_arguments = has_only_a_name and self._mender.schema(call.name).keys
            if is_open or lacks_arguments or cut_by == STOP_STRING:
                raise truncated_call(cut_by, call.raw, call.name)

    def _with_fault(self, draft: Draft, broken: list[Mended]) -> Draft:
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
            message = f"{self._complaint(each)}, and were passed on. Answer the call with an error."
            draft = draft.with_notice(Notice("broken_arguments", message, each.call.raw))
        return draft.replace(fault=Fault(cause, kind=kind))

    def _may_be_written_again(self, broken: Mended) -> bool:
        return broken.flaw not in _CONTRADICTORY and broken.call.name in self._tools

    def _in_place_of_broken(self, first_calls: tuple[ToolCall, ...], second_try: list[Mended]) -> list[Mended]:
        """The first try's calls, each broken one with the arguments that the second try has given it."""
        sound = [(call.name, call.arguments) for call in first_calls if not call.broken]
        unused = [
            again
            for again in second_try
            if not again.flaw and self._mender.fits(again.call) and (again.call.name, again.call.arguments) not in sound
        ]
        broken = {place: call for place, call in enumerate(first_calls) if call.broken}
        calls = [Mended(call) for call in first_calls]
        # A call that completes the broken one comes first, since the messages may hold the values of other calls too.
        for messages in ([], self._context.request.as_given.messages):
            for place, call in list(broken.items()):
                again = next((again for again in unused if _agrees(call, again.call, messages)), None)
                if again:
                    calls[place] = self._rewritten(call, again)
                    unused.remove(again)
                    del broken[place]
        for place, call in broken.items():
            calls[place] = self._mender.mend(call)  # This finds its flaw once more.
        return calls

    def _rewritten(self, broken: ToolCall, again: Mended) -> Mended:
        message = (
            f"{self._mender.subject(broken)} could not be repaired, so the model wrote them again. "
            "If that is common, make the tool strict."
        )
        notice = Notice("regenerated_arguments", message, broken.raw)
        return Mended(again.call.replace(id=broken.id), [notice, *again.notices])

    def _complaint(self, broken: Mended) -> str:
        return f"{self._mender.subject(broken.call)} {broken.flaw.value if broken.flaw else ''}"


def _noting_the_others(draft: Draft, second_try: list[Mended], kept: list[Mended]) -> Draft:
    """A second try only stands in for broken calls. Its text may announce others, so none goes without a notice."""
    delivered = [(each.call.name, each.call.arguments) for each in kept]
    for call in (again.call for again in second_try):
        if (call.name, call.arguments) not in delivered:
            message = "A call of the second try was not delivered, because it agrees with no broken call of the first."
            draft = draft.with_notice(
                Notice("withheld_call", message, f"{call.name}({call.raw or call.arguments_json})")
            )
    return draft


def _agrees(broken: ToolCall, again: ToolCall, messages: Sequence[Json]) -> bool:
    return again.name == broken.name and completes(broken.raw, load_exact(again.arguments_json), messages)
