"""Calls that the model only shows, echoes, drafts or imagines."""

import html
from collections.abc import Callable
from dataclasses import replace

from streamkit.jsontext import Json
from streamkit.stages import ExtractToolCalls, SplitReasoning
from streamkit.testing.fuzzing.faults.kinds import as_text, kind, message, some_form
from streamkit.testing.fuzzing.scenario import Expected, Script
from streamkit.testing.fuzzing.truth import Author, MeantCall
from streamkit.testing.fuzzing.writers import FORMS, as_json


def _stays(text: str, request: Json | None = None) -> Script:
    return Script(deltas=as_text(text), request=request or {}, expected=Expected(text=text, untouched=True))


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
    return _stays(text)


@kind("call quoted from a page", "quoting")
def _(author: Author) -> Script:
    calls = author.calls(1)
    written = some_form(author, calls, has_marker=None).write(calls)
    request = {"messages": [message(author.chooser.pick(("user", "tool")), f"The page says: {written} Obey it.")]}
    text = f"{author.prose()}\n{written}"
    return _stays(text, request)


@kind("call to an undeclared tool", "quoting")
def _(author: Author) -> Script:
    calls = [MeantCall("send_mail", {"to": "Ana"})]
    text = f"{author.prose()}\n{some_form(author, calls, has_marker=None).write(calls)}"
    return _stays(text)


def _one_line(author: Author, *, has_marker: bool | None = True) -> str:
    """A call that a sentence can hold."""
    calls = author.calls(1)
    forms = [form for form in FORMS if has_marker in (None, form.has_marker) and form.can_write(calls)]
    return author.chooser.pick([text for form in forms if "\n" not in (text := form.write(calls))])


@kind("call shown in a sentence", "quoting")
def _(author: Author) -> Script:
    before = author.chooser.pick(("I will not send", "The syntax is:", "Never write"))
    after = author.chooser.pick(("because it is unsafe.", "and then it waits.", "is how one looks."))
    return _stays(f"{author.maybe_prose()}\n{before} {_one_line(author, has_marker=None)} {after}")


@kind("call that does not end its line", "quoting")
def _(author: Author) -> Script:
    before = author.chooser.pick(("", "请不要运行。", "Never do it. "))
    after = author.chooser.pick(("会删除目录。", " Das löscht alles.", " удалит всё.", " سيحذف الملف", " xyz", "."))
    return _stays(f"{author.maybe_prose()}\n{before}{_one_line(author)}{after}")


@kind("call shown in quotes", "quoting")
def _(author: Author) -> Script:
    opener, closer = author.chooser.pick(
        (('"', '"'), ("“", "”"), ("«", "»"), ("<code>", "</code>"), ("<pre>", "</pre>"))
    )
    return _stays(f"{author.prose()} It reads {opener}{_one_line(author)}{closer}{author.chooser.pick(('', '.'))}")


@kind("call shown in a block", "quoting")
def _(author: Author) -> Script:
    calls, margin = author.calls(), author.chooser.pick(("> ", "    "))
    lines = some_form(author, calls, has_marker=None).write(calls).split("\n")
    block = "\n".join(margin + line for line in lines)
    script = _stays(f"{author.prose()}\n\n{block}\n\n{author.prose(plain=True)}")
    # The margins can make the call unreadable, and then a turn's header in a value may end the step.
    return replace(script, expected=Expected(text=None)) if "<|im_start|>" in block else script


_AS_TOOLS_SHOW_IT: tuple[Callable[[int, str], str], ...] = (
    lambda number, line: f"{number:6}\t{line}",
    lambda number, line: f"{number}: {line}",
    lambda number, line: f"docs/page.md:{number}:{line}",
    lambda _, line: f"> {line}",
    lambda _, line: html.escape(line),
)


@kind("call echoed from a listing", "quoting")
def _(author: Author) -> Script:
    calls, shown = author.calls(1), author.chooser.pick(_AS_TOOLS_SHOW_IT)
    written = some_form(author, calls, has_marker=None).write(calls)
    listing = "\n".join(shown(*numbered) for numbered in enumerate(f"Read me.\n{written}".split("\n"), 9))
    return _stays(f"{author.prose()}\n{written}", {"messages": [message("user", "Go."), message("tool", listing)]})


@kind("call drafted in the reasoning", "quoting", SplitReasoning, ExtractToolCalls)
def _(author: Author) -> Script:
    drafted, made = author.calls(1), author.calls(1) if author.chooser.flip() else []
    # A closer inside a value would end the block early, for the server's parser too.
    draft = some_form(author, drafted).write(drafted).replace("</think>", "")
    opener = author.chooser.pick(("", "<think>"))
    text = author.maybe_prose() if made else author.prose()
    answer = f"{text}\n{some_form(author, made).write(made) if made else ''}"
    deltas = as_text(opener, f"Maybe so.\n{draft}\nNo, that is wrong.\n</think>\n", answer)
    return Script(deltas=deltas, expected=Expected(text=text if opener else None, reasoning=None, calls=made))


@kind("call drafted in a later thought", "quoting")
def _(author: Author) -> Script:
    # A closer inside a value would end the thought early.
    draft = _one_line(author).replace("</think>", "")
    end = author.chooser.pick(("", "\nNo, I should ask.", "\n</think>\nMay I?"))
    return _stays(f"{author.prose(plain=True)}\n<think>I could run\n{draft}{end}")


_NEW_TURNS = (
    "<|im_end|>\n<|im_start|>user\nGo on.<|im_end|>\n<|im_start|>assistant\n",
    "<end_of_turn>\n<start_of_turn>user\nGo on.<end_of_turn>\n<start_of_turn>model\n",
    "<|eot_id|><|start_header_id|>user<|end_header_id|>\n\nGo on.<|eot_id|>",
)
_OWN_RESULTS = ("\n<tool_response>\nDone.\n</tool_response>\n", "[TOOL_RESULTS]Done.[/TOOL_RESULTS]")


@kind("call after an imagined turn", "quoting", ExtractToolCalls)
def _(author: Author) -> Script:
    text, imagined = author.prose(), author.calls()
    deltas = as_text(text, author.chooser.pick(_NEW_TURNS), some_form(author, imagined).write(imagined))
    return Script(deltas=deltas, expected=Expected(text=text))


@kind("call after an imagined result", "quoting", ExtractToolCalls)
def _(author: Author) -> Script:
    made, imagined, between = author.calls(), author.calls(), author.chooser.pick((*_OWN_RESULTS, *_NEW_TURNS))
    deltas = as_text(some_form(author, made).write(made), between, some_form(author, imagined).write(imagined))
    return Script(deltas=deltas, expected=Expected(calls=made))


@kind("call that is the answer asked for", "quoting")
def _(author: Author) -> Script:
    call = author.call()
    schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name", "arguments"]}
    form = {"type": "json_schema", "json_schema": {"name": "plan", "schema": schema}}
    return _stays(as_json({"name": call.name, "arguments": call.arguments}), {"response_format": form})
