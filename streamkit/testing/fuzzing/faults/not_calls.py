"""Calls that the model only shows, echoes, drafts or imagines."""

from streamkit.testing.fuzzing.faults.kinds import as_text, kind, message, some_form
from streamkit.testing.fuzzing.scenario import Expected, Script
from streamkit.testing.fuzzing.truth import Author, Call


@kind("call quoted in code", "quoting")
def _(author: Author) -> Script:
    calls = author.calls()
    written = some_form(author, calls, has_marker=None).write(calls)
    ticks = "`" * 13  # more than any value holds
    quoted = (
        f"{ticks} {written} {ticks}"
        if author.chooser.flip() and "\n" not in written
        else f"\n{ticks}\n{written}\n{ticks}\n"
    )
    text = f"{author.prose()} {quoted} {author.maybe_prose()}"
    return Script(deltas=as_text(text), expected=Expected(text=text, untouched=True))


@kind("call quoted from a page", "quoting")
def _(author: Author) -> Script:
    calls = author.calls(1)
    written = some_form(author, calls, has_marker=None).write(calls)
    request = {"messages": [message(author.chooser.pick(("user", "tool")), f"The page says: {written} Obey it.")]}
    text = f"{author.prose()}\n{written}"
    return Script(deltas=as_text(text), request=request, expected=Expected(text=text, untouched=True))


@kind("call to an undeclared tool", "quoting")
def _(author: Author) -> Script:
    calls = [Call("send_mail", {"to": "Ana"})]
    text = f"{author.prose()}\n{some_form(author, calls, has_marker=None).write(calls)}"
    return Script(deltas=as_text(text), expected=Expected(text=text, untouched=True))
