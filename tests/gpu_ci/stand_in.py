"""Plays vllm, nvidia-smi, hf, streamkit and bfcl, by the name it is run under. FAULTS says what goes wrong."""

# ruff: noqa: PTH102, PTH123  # importing pathlib would slow each of many starts
import json
import os
import signal
import socket
import sys
import time

FAULTS = os.environ.get("FAULTS", "").split()


def option(name):
    return sys.argv[sys.argv.index(name) + 1]


def write(path, text):
    with open(path, "a") as file:
        file.write(text)


def vllm():
    write("pids", f"{os.getpid()}\n")
    write("path", os.environ["PATH"])
    if "start" in FAULTS and option("--tool-call-parser") == "gemma4":
        sys.exit("CUDA out of memory")
    if (engine := os.fork()) == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(60)
        return
    write("pids", f"{engine}\n")
    with socket.create_server((option("--host"), int(option("--port")))) as server:
        while True:
            with server.accept()[0] as client:
                client.recv(4096)
                client.sendall(b"HTTP/1.0 %d -\r\n\r\n" % (503 if "unhealthy" in FAULTS else 200))


def nvidia_smi():
    if "driver" in FAULTS:
        sys.exit("No devices were found")
    print("0, GPU-aa, 40000, NVIDIA A100\n1, GPU-bb, 81000, NVIDIA H100")


def hf():
    if "gated" in FAULTS:
        sys.exit("Error: Access denied. Model 'a/b' requires approval.")
    if "offline" in FAULTS:
        sys.exit("\x1b[31mConnection refused\x1b[0m")


def check():
    if "crash" in FAULTS:
        sys.exit("Traceback")
    if "hang" in FAULTS:
        write("hanging", "")
        time.sleep(60)
    failures = ["it wrote ``` <b>\x00\x1b"] if "contract" in FAULTS or "cut" in FAULTS else []
    cases = [{"name": "greeting", "runs": 2, "passed": 2 - len(failures), "passed_without": 0, "failures": failures}]
    report = {"version": 1, "cases": [] if "empty" in FAULTS else cases, "notices": {"text_call": 2}, "diagnosis": []}
    shortfall = ["It stopped after 2 of 5 runs."] if "cut" in FAULTS else []
    write(option("--json"), json.dumps(report | {"shortfall": shortfall}))
    sys.exit(len(failures))


def bench():
    if "death" in FAULTS:
        with open("pids") as pids:
            os.kill(int(pids.readline()), signal.SIGKILL)
        time.sleep(0.1)
    write(option("--json"), "{}")
    if "no-html" not in FAULTS:
        write(option("--html"), "")


def fuzz():
    os.mkdir(option("--save-to"))
    write(option("--save-to") + "/1.sse", "")
    sys.exit(2 if "fuzz" in FAULTS else 0)


def bfcl():
    write(option("--json"), "[]")
    sys.exit("altered" in FAULTS)


def compare():
    print("compared", *sys.argv[2:])
    sys.exit("regression" in FAULTS)


def streamkit():
    globals()[sys.argv[1]]()


if __name__ == "__main__":
    globals()[sys.argv[0].rpartition("/")[2].removesuffix(".py").replace("-", "_")]()
