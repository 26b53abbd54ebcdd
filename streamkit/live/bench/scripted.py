"""The built-in server. It has a process of its own, so that it takes no CPU time from the client's."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from streamkit.extras import needs_extra
from streamkit.jsontext import Json
from streamkit.live.bench.prompts import PROMPTS, TOOL
from streamkit.live.server import Server, Unusable
from streamkit.testing.replies import Reply, parts_of, tokens
from streamkit.testing.server import ScriptedServer

_PROSE = tokens(
    "The night train leaves at 21:40 and reaches the coast at dawn. You find your berth, stow your bag and watch the "
    "suburbs thin out.\n\n## On board\n\n- The **dining car** closes at eleven\n- Tea comes round before six\n\n"
    "Somewhere after midnight the carriages are parted, and half of them go on to the mountains. You sleep through it."
)


def _answer(request: Json) -> Reply:
    most = request["max_tokens"]
    reply = Reply("".join(_PROSE[:most]), finish_reason="length" if most < len(_PROSE) else "stop")
    if request["messages"][-1]["content"] == PROMPTS["call"]:
        reply = Reply(calls=[(TOOL, {"city": "Lyon"})])
    *parts, finish, usage, done = parts_of(reply, request)
    # As on a real server, the usage and the end take no step of the model's.
    return Reply(body=[*parts, finish + usage + done], wait=0.02, pause=0.005)


@contextmanager
def scripted_server() -> Iterator[Server]:
    with needs_extra("fuzz"):
        import_module("uvicorn")
    # A session of its own keeps Ctrl-C from it. It ends when its input closes, even if this process is killed.
    with subprocess.Popen(
        [sys.executable, "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        if not (url := process.stdout and process.stdout.readline().decode().strip()):
            raise Unusable("The built-in server did not start.")
        yield Server(url, "scripted", is_scripted=True)


if __name__ == "__main__":
    with ScriptedServer(_answer).listen() as address:
        print(address, flush=True)
        sys.stdin.read()
