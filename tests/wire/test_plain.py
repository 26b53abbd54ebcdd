"""The demo's left column claims to be what the openai SDK gives."""

import httpx2
import openai
import pytest

from streamkit.wire.chat.plain import PlainChoice, read_plainly
from streamkit.wire.recording import Recording
from tests.cases import CASES

RECORDED = [case for case in CASES if "/" in case.id]


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case.id)
def test_a_plain_reading_is_the_sdks(case):
    http_client = httpx2.Client(transport=case.server())
    sdk = openai.OpenAI(api_key="k", base_url="http://127.0.0.1/v1", http_client=http_client, max_retries=0)
    text = arguments = ""
    raised = False
    try:
        for chunk in sdk.chat.completions.create(model="m", messages=[], stream=True):
            for delta in (choice.delta for choice in chunk.choices if choice.index == 0):
                text += delta.content or ""
                arguments += "".join(call.function.arguments or "" for call in delta.tool_calls or ())
    except openai.APIError:
        raised = True
    plain = read_plainly(Recording(body=case.parts()[0], status=case.upstream["status"]))
    choice = plain.choices.get(0, PlainChoice())
    assert (choice.text, "".join(c.arguments for c in choice.calls.values())) == (text, arguments)
    assert bool(plain.error) == raised
