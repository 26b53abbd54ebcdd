"""CPU time per chunk on the translated routes, as a ratio to the chat route's. Run: python -m benchmarks.translation"""

import logging
import sys
import time

import httpx

import streamkit
from benchmarks.playback import BASE_URL
from benchmarks.workloads import ENDINGS, REPLIES, REQUEST, SIZE, request_on
from streamkit.testing import Reply
from streamkit.testing.replies import parts_of

MOST = 2.0
ROUNDS = 15

STREAMS = {
    **{name: REPLIES[name](SIZE) for name in ("prose", "code", "native call", "call as text")},
    "reasoning": Reply("Done.", reasoning=" ".join(f"Step {n} gives {n * n}." for n in range(400))),
}


def cpu_seconds(client: httpx.Client, route: str) -> float:
    body, ending = request_on(route), ENDINGS[route]
    start = time.process_time()
    response = client.post(f"{BASE_URL}/{route}", json=body)
    seconds = time.process_time() - start
    assert ending in response.content, route
    return seconds


def microseconds_a_chunk(reply: Reply) -> list[float]:
    """The routes take turns, so a busy machine slows them alike. Each one's best round counts."""
    parts, headers = parts_of(reply, REQUEST), {"content-type": "text/event-stream"}
    server = httpx.MockTransport(lambda _: httpx.Response(200, headers=headers, content=iter(parts)))
    # The sync transport has the least work of its own, so it shows the largest ratio.
    with httpx.Client(transport=streamkit.Transport(server, translate=True)) as client:
        laps = [{route: cpu_seconds(client, route) for route in ENDINGS} for _ in range(ROUNDS)]
    return [min(lap[route] for lap in laps) / len(parts) * 1e6 for route in ENDINGS]


def main() -> int:
    logging.disable()
    print("| Stream | Chat, µs | Responses ÷ chat | Messages ÷ chat |\n|---|--:|--:|--:|")
    worst = 0.0
    for name, reply in STREAMS.items():
        chat, *translated = microseconds_a_chunk(reply)
        print(f"| {name} | {chat:.1f} |", *(f"{cost / chat:.2f} |" for cost in translated))
        worst = max(worst, max(translated) / chat)
    return worst > MOST


if __name__ == "__main__":
    sys.exit(main())
