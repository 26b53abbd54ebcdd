"""Has a real coding agent change a file through the proxy, set up by `streamkit connect`, while the model errs.

    unshare -rn python -m tests.frameworks.coding_agents NPM_FOLDER codex|opencode|pi|claude [FLAG_OF_SERVE...]

The model is scripted. The agent gets an empty home, a clean environment and no network but loopback.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from gpu_ci.processes import free_port, running
from streamkit.testing import Reply, ScriptedServer

KEY, TASK, FINAL = "a-made-up-key", "Set the port in app.ini to 8100.", "The port is now 8100."
BEFORE, AFTER = "port = 80\n", "port = 8100\n"
PATCH = f"*** Begin Patch\n*** Update File: app.ini\n@@\n-{BEFORE}+{AFTER}*** End Patch\n"
CODEX_OFFLINE = ("check_for_update_on_startup", "analytics.enabled", "features.plugins", "features.apps")
OPENCODE_OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")


class Agent(NamedTuple):
    program: str
    words: list[str]
    variables: dict[str, str]
    read: tuple[str, dict]
    edit: tuple[str, dict]


def agents_in(home):
    path = str(home / "work/app.ini")
    return {
        "codex": Agent(
            "@openai/codex-linux-*/vendor/*/bin/codex",
            ["exec", "--profile", "streamkit", "--skip-git-repo-check", "--sandbox", "workspace-write"]
            + [f"--config={setting}=false" for setting in CODEX_OFFLINE],
            {},
            ("exec_command", {"cmd": "cat app.ini"}),
            ("apply_patch", {"input": PATCH}),
        ),
        "opencode": Agent(
            "opencode-linux-*/bin/opencode",
            ["run", "--pure", "--title", "Port"],
            {f"OPENCODE_DISABLE_{feature}": "1" for feature in OPENCODE_OFFLINE},
            ("read", {"filePath": path}),
            ("edit", {"filePath": path, "oldString": BEFORE, "newString": AFTER}),
        ),
        "pi": Agent(
            ".bin/pi",
            ["--model", "streamkit/scripted", "--print"],
            {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"},
            ("read", {"path": path}),
            ("write", {"path": path, "content": AFTER}),
        ),
        "claude": Agent(
            "@anthropic-ai/claude-code-linux-*/claude",
            ["--settings", str(home / ".claude/streamkit.json"), "--permission-mode", "acceptEdits", "--print"],
            {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "ANTHROPIC_API_KEY": "the-users-own-key"},
            ("Read", {"file_path": path}),
            ("Edit", {"file_path": path, "old_string": BEFORE, "new_string": AFTER}),
        ),
    }


class Model:
    """It writes its first call as text, is cut off in its second, then breaks that one's JSON, and falls silent."""

    def __init__(self, agent):
        (reader, read), (editor, edit) = agent.read, agent.edit
        self.steps = [
            [Reply(f"<tool_call>{json.dumps({'name': reader, 'arguments': read})}</tool_call>")],
            [
                Reply(calls=[(editor, json.dumps(edit)[:-9])], finish_reason="length"),
                Reply(calls=[(editor, json.dumps(edit)[:-1] + ",}")]),
            ],
            [Reply(""), Reply(FINAL)],
        ]

    def __call__(self, request):
        if not request.get("tools"):  # such as for the session's title
            return Reply("Port")
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        has_read = any(BEFORE.strip() in str(result) for result in results)
        replies = self.steps[min(len(results), 2) if has_read else 0]
        return replies.pop(0) if len(replies) > 1 else replies[0]


def session(modules, name, flags, home):
    agent, work, port = agents_in(home)[name], home / "work", free_port()
    program = min(modules.glob(agent.program), key=lambda path: len(str(path)))  # the build with no suffix
    work.mkdir()
    (work / "app.ini").write_text(BEFORE)
    variables = {"HOME": str(home), "PWD": str(work), "STREAMKIT_API_KEY": KEY, **agent.variables}
    variables |= {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    in_work = {"cwd": work, "env": variables, "stdin": subprocess.DEVNULL, "text": True, "timeout": 90}
    streamkit, server = [sys.executable, "-m", "streamkit"], ScriptedServer(Model(agent))
    with server.listen() as upstream:
        serve = [*streamkit, "serve", "--upstream", upstream, "--port", str(port), *flags]
        with running(serve, f"http://127.0.0.1:{port}/healthz", home / "proxy.log"):
            connect = [*streamkit, "connect", name, "--url", f"http://127.0.0.1:{port}/v1", "--context", "131072"]
            subprocess.run([*connect, "--write"], check=True, **in_work)
            done = subprocess.run([program, *agent.words, TASK], stdout=subprocess.PIPE, **in_work)
    keys = {headers.get(name) for headers in server.headers for name in ("authorization", "x-api-key")} - {None}
    return {
        "status": done.returncode,
        "answer": done.stdout.strip(),
        "file": (work / "app.ini").read_text(),
        "keys": sorted({key.removeprefix("Bearer ") for key in keys}),
    }


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Run this under `unshare -rn`, so that the agent can reach nothing but the proxy.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    npm_folder, agent_name, *serve_flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(session(Path(npm_folder).absolute() / "node_modules", agent_name, serve_flags, Path(folder))))
