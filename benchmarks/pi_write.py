"""Has the pi coding agent write a long file through `--for-agents` on each API, and times its first sign of progress.

    unshare -rn python -m benchmarks.pi_write PATH_TO_PI

The model is scripted. pi gets an empty home and a clean environment, with its telemetry and update checks off.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

from gpu_ci.processes import free_port, running
from streamkit.testing import Reply, ScriptedServer

APIS = {"openai-completions": "/v1", "openai-responses": "/v1", "anthropic-messages": ""}
MOST_SECONDS = 2
CONTENT = "".join(f'def step_{n}(x):\n    return f"{{x}} é {n * n}"\n\n' for n in range(100))
WRITE = {"path": "steps.py", "content": CONTENT}
NOTE = {"path": "note.txt", "content": "First."}
AS_TEXT = f"<tool_call>{json.dumps({'name': 'write', 'arguments': WRITE})}</tool_call>"
PAUSE = 0.005
REPLIES = {
    "native": (Reply(calls=[("write", WRITE)], pause=PAUSE), [WRITE]),
    "as text": (Reply(AS_TEXT, pause=PAUSE), [WRITE]),
    "second": (Reply(calls=[("write", NOTE), ("write", WRITE)], pause=PAUSE), [NOTE, WRITE]),
}
QUIET = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}


class Model:
    """Gives `reply`, and notes when it was asked."""

    reply: Reply
    asked_at: float

    def __call__(self, request: dict) -> Reply:
        if request["messages"][-1]["role"] == "tool":
            return Reply("Written.")
        self.asked_at = time.monotonic()
        return self.reply


def event_times(pi: Path, api: str, url: str, home: Path) -> dict[str, list[float]]:
    """Runs pi in `home`. Returns when it reported each kind of event."""
    provider = {"baseUrl": url, "api": api, "apiKey": "none", "models": [{"id": "scripted"}]}
    (settings := home / ".pi/agent").mkdir(parents=True)
    (settings / "models.json").write_text(json.dumps({"providers": {"streamkit": provider}}))
    (settings / "settings.json").write_text(json.dumps({"enableInstallTelemetry": False, "enableAnalytics": False}))
    command = [pi, "--mode", "json", "--no-session", "--model", "streamkit/scripted", "-p", "Write steps.py."]
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], **QUIET}
    times: dict[str, list[float]] = defaultdict(list)
    with subprocess.Popen(
        command, cwd=home, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as agent:
        for line in agent.stdout:
            event = json.loads(line)
            times[event.get("assistantMessageEvent", event)["type"]].append(time.monotonic())
    return times


def report(pi: Path, model: Model, proxy: str, folder: Path) -> bool:
    """Prints a row for each run, and says whether all were right and showed progress in time."""
    print("| API | Call | Named after, s | Pieces shown | Whole after, s | Files |\n|---|---|--:|--:|--:|---|")
    all_well = True
    for (api, path), (name, (model.reply, files)) in product(APIS.items(), REPLIES.items()):
        times = event_times(pi, api, proxy + path, home := folder / api / name)
        named, whole = (times[kind][0] - model.asked_at for kind in ("toolcall_start", "toolcall_end"))
        written = [{"path": file.name, "content": file.read_text("utf-8")} for file in sorted(home.glob("[!.]*"))]
        verdict = "right" if written == files else "wrong"
        print(f"| {api} | {name} | {named:.1f} | {len(times['toolcall_delta'])} | {whole:.1f} | {verdict} |")
        all_well &= named <= MOST_SECONDS and written == files
    return all_well


def main(pi: Path) -> int:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Run this under `unshare -rn`, so that the agent can reach nothing but the proxy.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    model, port = Model(), free_port()
    with ScriptedServer(model).listen() as upstream, tempfile.TemporaryDirectory() as folder:
        serve = [
            sys.executable,
            "-m",
            "streamkit",
            "serve",
            "--for-agents",
            "--upstream",
            upstream,
            "--port",
            str(port),
        ]
        with running(serve, f"http://127.0.0.1:{port}/healthz", Path(folder, "log")):
            return not report(pi, model, f"http://127.0.0.1:{port}", Path(folder))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()) if len(sys.argv) == 2 else __doc__)
