"""A stage that asks for a second try: the model announces a call, and stops without making it."""

import re
from collections.abc import Iterator

import streamkit
from streamkit import Context, Event, Finish, SecondTry, Stage, Text, ToolCall
from streamkit.testing import Reply, ScriptedServer

ANNOUNCEMENT = re.compile(r"\b(?:let me|i will|i'll) (?:now )?(?:check|look|search|call|run)\b[^.?!]*[.:]?\s*\Z", re.I)


class Nudge(Stage):
    def begin(self, context: Context) -> None:
        self.owes_a_call, self.ending = context.request.allows_calls, ""

    def feed(self, event: Event) -> Iterator[Event]:
        if isinstance(event, Text):
            self.ending = (self.ending + event.text)[-200:]
        elif isinstance(event, ToolCall):
            self.owes_a_call = False
        elif isinstance(event, Finish) and self.owes_a_call and ANNOUNCEMENT.search(self.ending):
            yield SecondTry("The model announced a call and stopped.", message="Go on: make that call now.")
        yield event


pipeline = streamkit.default_pipeline() | Nudge()

if __name__ == "__main__":
    model = ScriptedServer("Let me check the tide.", Reply(calls=[("tide", {"port": "Brest"})]))
    with streamkit.SyncClient("vllm:scripted", transport=model, pipeline=pipeline) as client:
        step = client.complete("When is high water?", tools=[{"type": "function", "function": {"name": "tide"}}])
    print(step.text, [(call.name, call.arguments) for call in step.calls])
