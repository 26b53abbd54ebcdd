"""Work grows as the text does. It is counted in function calls, which no other process can disturb."""

import cProfile
import pstats
from contextlib import suppress

import pytest

from streamkit import StreamError
from tests.support import run, sse

IN_A_VALUE = "<function=get_weather>\n<parameter=city>\n{}\n</parameter>\n</function>"

SHAPES = {
    # shape: the piece that is repeated, and what stands around all the pieces
    "Gemma's calls with no closer": ("<|tool_call>lookup {key:a}\n", "{}"),
    "Gemini's tags, left open": ("<call:default_api:lookup>{key:a}\n", "{}"),
    "calls that never close a value": ("<tool_call>\n<function=lookup>\n<parameter=key>\na\n", "{}"),
    "calls that prose follows": (
        "<tool_call>lookup<arg_key>key</arg_key><arg_value>a</arg_value></tool_call>So.\n",
        "{}",
    ),
    "calls with a misspelt end": (
        "get_weather<arg_key>city</arg_key><arg_value>a</arg_value>"
        "<arg_key>days</arg_key><arg_value>2</arg_value></tools>\n",
        "{}",
    ),
    "parameters with no closers": ("<parameter=days>\n2\n", IN_A_VALUE),
    "XML with the call's tags": ('<function>\n  <parameter name="a">\n  </parameter>\n</function>\n', IN_A_VALUE),
}


def work(text):
    with cProfile.Profile() as profile, suppress(StreamError):
        run(sse(text))
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(("piece", "around"), SHAPES.values(), ids=list(SHAPES))
def test_later_pieces_take_no_more_work_than_earlier_ones(piece, around):
    work(around.format(piece * 5))  # The first run compiles patterns.
    few, more, most = (work(around.format(piece * count)) for count in (10, 30, 50))
    assert most - more <= 1.05 * (more - few)
