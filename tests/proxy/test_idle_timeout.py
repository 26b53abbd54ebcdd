"""Only the time for which one read waits counts as the upstream's silence."""

import asyncio
from contextlib import closing

import pytest
from yarl import URL

from streamkit import StreamError
from streamkit.proxy.upstream import Upstream
from streamkit.testing import Reply, ScriptedServer

TIMEOUT = 0.5


def read(reply):
    async def reading(base):
        with closing(Upstream(base, TIMEOUT)) as upstream:
            with closing(upstream.call("POST", URL(f"{base}/chat/completions"), [], b'{"stream": true}')) as call:
                await call.head()
                return b"".join([part async for part in call.parts()])

    with ScriptedServer(reply).listen() as base:
        return asyncio.run(reading(base))


def test_silence_is_a_stall():
    with pytest.raises(StreamError, match=r"sent nothing for 0\.5 s"):
        read(Reply("It is", ending="hang"))


def test_a_steady_answer_may_take_longer():
    assert b"[DONE]" in read(Reply("word " * 30, pause=0.02))
