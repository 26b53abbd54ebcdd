import subprocess
import sys

import pytest

from streamkit.testing import Reply, ScriptedServer
from tests.support import CALL, ROOT

ENDINGS = {
    "an answer": ([CALL, "Yes."], 0, "Yes."),
    "a failure": ([Reply("Well", ending="error")], 1, "No answer: "),
    "a loop": ([CALL], 1, "paused for steps"),
}


@pytest.mark.parametrize(("replies", "status", "words"), ENDINGS.values(), ids=list(ENDINGS))
def test_the_agent_example_ends_without_a_traceback(replies, status, words):
    with ScriptedServer(*replies).listen() as url:
        command = [sys.executable, ROOT / "examples/agent.py", "vllm:scripted", url]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (done.returncode, words in done.stdout, "Traceback" in done.stdout) == (status, True, False)
