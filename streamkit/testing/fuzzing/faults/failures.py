"""Responses that fail."""

from dataclasses import replace

from streamkit.stages import (
    SurfaceErrors,
)
from streamkit.testing.fuzzing.faults.kinds import as_native, as_text, kind
from streamkit.testing.fuzzing.scenario import Expected, Script
from streamkit.testing.fuzzing.truth import Author
from streamkit.testing.replies import DONE, chunk, event

ERRORS = (
    b'data: {"error":{"message":"boom","type":"InternalServerError","code":500}}\n\n' + DONE,
    b'data: {"object":"error","message":"boom","code":400}\n\n',
    b'event: error\ndata: {"message":"boom"}\n\n',
    b'error: {"code":500,"message":"boom"}\n\n' + DONE,
    b'{"error":"boom"}',
)


def _failing(author: Author, error: str, **ending: object) -> Script:
    text = author.maybe_prose()
    deltas = as_text(text) + as_native(author.calls() if author.chooser.flip() else [])
    script = Script(deltas=deltas, finish=None, expected=Expected(text=text, error=error, untouched=True))
    return replace(script, **ending)  # type: ignore[arg-type]


@kind("error inside a 200", "errors")
def _(author: Author) -> Script:
    return _failing(author, "upstream", tail=author.chooser.pick(ERRORS))


@kind("failing finish reason", "errors", SurfaceErrors)
def _(author: Author) -> Script:
    return _failing(author, "upstream", finish=author.chooser.pick(("abort", "error", "repetition")))


@kind("body that breaks off", "errors")
def _(author: Author) -> Script:
    last = event(chunk({}, "stop"))
    return _failing(
        author, "incomplete", tail=last[: author.chooser.below(len(last) - 2)], connection_lost=author.chooser.flip()
    )


@kind("event that is no chunk", "errors")
def _(author: Author) -> Script:
    junk = author.chooser.pick((b'data: {"choices": [\n\n', b"data: oops\n\n", b"data: <html>\n\n", b"data: 7\n\n"))
    return _failing(author, "malformed", tail=junk + DONE)


@kind("empty step", "errors", SurfaceErrors)
def _(author: Author) -> Script:
    reasoning = author.maybe_prose()
    deltas = [{"reasoning": reasoning}, *as_text(author.chooser.pick(("", " ", "\n\n")))]
    return Script(deltas=deltas, expected=Expected(reasoning=reasoning, error="empty"))
