"""A dialect of one's own, for a model that writes `@@run tide {"port": "Brest"} @@end`."""

import streamkit
from streamkit.dialects import DIALECTS, Call, Dialect, Markup


def read_call(markup: Markup) -> list[Call]:
    # Each of the cursor's methods raises NotYet or NotMine by itself.
    return [Call(markup.name(), markup.json())]


AT_SIGNS = Dialect("at-signs", ("@@run",), read_call, closers=("@@end",))
pipeline = streamkit.default_pipeline(streamkit.ExtractToolCalls([*DIALECTS, AT_SIGNS]))

if __name__ == "__main__":
    request = {"tools": [{"type": "function", "function": {"name": "tide"}}]}
    answer = {"choices": [{"message": {"content": 'One moment. @@run tide {"port": "Brest"} @@end'}}]}
    step = streamkit.wrap_sync(answer, request, pipeline=pipeline).result()
    print(step.text, [(call.name, call.arguments) for call in step.calls])
