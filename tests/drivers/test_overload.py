"""What the client is told about retrying, through each way in."""

import pytest

from streamkit.testing import Reply
from tests.support import payloads

BOTH_FORMS = pytest.mark.parametrize("form", [{}, {"stream": False}], ids=["streamed", "whole"])


def busy(status):
    return Reply(status=status, headers=[("retry-after", "30")])


def advice(response):
    headers = response.headers
    return (
        response.status_code,
        headers.get("retry-after"),
        headers.get("x-should-retry"),
        len(response.server.requests),
    )


ADVICE = {
    # rule: the replies, and the status, Retry-After, x-should-retry and number of requests
    "a 429 is handed on": ([busy(429)], (429, "30", None, 1)),
    "so is a 503 to a second try": (["", busy(503)], (503, "30", None, 2)),
    "also after markup that was held": (['<tool_call>{"city": 1}</tool_call>', busy(429)], (429, "30", None, 2)),
    "also where the first try had no error": ([Reply("Wait.", finish_reason="tool_calls"), busy(429)], None),
    "an error after a second try is final": ([""], (502, None, "false", 2)),
    "even if that try met a 500": (["", Reply(status=500)], (502, None, "false", 2)),
    "one with no second try is the client's to retry": ([Reply(status=500)], (500, None, None, 1)),
}


@BOTH_FORMS
@pytest.mark.parametrize(("replies", "expected"), ADVICE.values(), ids=list(ADVICE))
def test_the_advice_on_retries(ask, form, replies, expected):
    if expected is None:  # Once text has left there is no status to give, so the step stands as it is.
        expected = (429, "30", None, 2) if form else (200, None, None, 2)
    assert advice(ask(*replies, body=form)) == expected


def test_overload_takes_the_place_of_an_error_in_a_stream_that_has_begun(ask):
    response = ask(Reply("Wait.", calls=[("get_weather", '{"city": "L')]), busy(429))
    assert payloads(response.content)[-1]["error"]["code"] == 429
