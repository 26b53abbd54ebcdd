"""A stage that reviews the step: the model announces a call, and stops without making it."""

import re

import streamkit
from streamkit import Draft, Fault, Stage
from streamkit.testing import Reply, ScriptedServer

ANNOUNCEMENT = re.compile(r"\b(?:let me|i will|i'll) (?:now )?(?:check|look|search|call|run)\b[^.?!]*[.:]?\s*\Z", re.I)


class Nudge(Stage):
    def review(self, draft: Draft) -> Draft:
        owes_a_call = draft.request.allows_calls and not draft.calls
        if owes_a_call and ANNOUNCEMENT.search(draft.text[-200:]):
            return draft.replace(fault=Fault("The model announced a call and stopped.", "Go on: make that call now."))
        return draft


pipeline = streamkit.default_pipeline() | Nudge()

if __name__ == "__main__":
    model = ScriptedServer("Let me check the tide.", Reply(calls=[("tide", {"port": "Brest"})]))
    with streamkit.SyncClient("vllm:scripted", transport=model, pipeline=pipeline) as client:
        step = client.complete("When is high water?", tools=[{"type": "function", "function": {"name": "tide"}}])
    print(step.text, [(call.name, call.arguments) for call in step.calls])
