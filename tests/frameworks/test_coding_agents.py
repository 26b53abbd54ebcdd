"""Real Codex and opencode finish a task in which the model errs at every step. install.sh installs them."""

import json
import subprocess
import sys

import pytest

from tests.frameworks.coding_agents import AFTER, FINAL, KEY
from tests.support import ROOT
from tests.valkey import TOOLS_HOME


@pytest.mark.parametrize("flags", [[], ["--for-agents"]], ids=["no flags", "for agents"])
@pytest.mark.parametrize("agent", ["codex", "opencode"])
def test_the_task_is_done(agent, flags):
    script = [sys.executable, "-m", "tests.frameworks.coding_agents", TOOLS_HOME / "agents", agent, *flags]
    outcome = json.loads(subprocess.check_output(["unshare", "-rn", *script], cwd=ROOT))
    assert outcome == {"status": 0, "answer": FINAL, "file": AFTER, "keys": [KEY]}
