"""Which calls a history has just answered."""

import pytest

from streamkit.events import ToolCall
from streamkit.stages.past_calls import was_just_answered


@pytest.mark.parametrize("arguments", ['{"amount": 5}', {"amount": 5}])
def test_past_arguments_may_be_text_or_an_object(arguments):
    call = {"id": "a", "function": {"name": "pay", "arguments": arguments}}
    messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "a", "content": "Paid."}]
    assert was_just_answered(ToolCall("pay", {"amount": 5}), messages)
    assert not was_just_answered(ToolCall("pay", {"amount": 6}), messages)
