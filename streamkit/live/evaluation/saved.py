"""Makes a case of a saved exchange."""

from streamkit.drivers.replay import replay
from streamkit.jsontext import Json, as_dict, as_list, as_str
from streamkit.live.cases import ANY_TOOL
from streamkit.request import SYSTEM_ROLES, Request
from streamkit.stages import default_pipeline
from streamkit.wire.recording import Recording


def case_from(name: str, recording: Recording) -> Json:
    """The conversation up to its last question. It expects the calls that the turn made, once mended."""
    request = Request(recording.request)
    messages = [message for message in request.messages if message.get("role") not in SYSTEM_ROLES]
    questions = [place for place, message in enumerate(messages) if message.get("role") == "user"]
    if not questions:
        raise ValueError(f"{name} holds no request with a user's message. Leave it out.")
    conversation, turn = messages[: questions[-1] + 1], messages[questions[-1] + 1 :]
    outcome = replay(recording, default_pipeline())
    earlier = (as_dict(as_dict(call).get("function")) for step in turn for call in as_list(step.get("tool_calls")))
    names = [*(as_str(function.get("name")) for function in earlier), *(call.name for call in outcome.steps[0].calls)]
    case = {"name": name, "messages": conversation}
    if calls := [tool for tool in dict.fromkeys(names) if tool in request.tools]:
        return case | {"calls": calls}
    if outcome.error or names:
        return case | {"note": "It failed, or called a tool that was not offered. Write down what you expect."}
    return case | {"never_calls": [ANY_TOOL]}
