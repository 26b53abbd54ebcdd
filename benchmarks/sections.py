"""The figures as the sections and the plot of docs/performance.md."""

from collections.abc import Iterable

from benchmarks.accuracy import FAIR_CASES
from benchmarks.contenders import GROWING, STAGES
from benchmarks.page import median_and_range, table
from benchmarks.token_ids import ANSWERS
from benchmarks.workloads import REPLIES
from streamkit.live.page import bars, figure

Times = dict[tuple[str, int, str], float]
"""Microseconds per chunk, by stream, scale and contender."""
Laps = dict[tuple[str, int, str], list[float]]
"""The same for each lap."""

PEERS = ("floor", "streamkit", "openai SDK", "LiteLLM")
KINDS = {
    "healthy": "Healthy streams",
    "wire": "Odd framing and chunks",
    "error": "Hidden errors",
    "reasoning": "Reasoning in the text",
    "text-call": "Calls written as text",
    "arguments": "Broken arguments",
    "repeat": "Repeated steps",
}


def _peers(times: Times) -> list[str]:
    return [peer for peer in PEERS if ("prose", 1, peer) in times]


def recipe(times: Times) -> str:
    def row(stream: str) -> list[str]:
        alone, guarded = times[stream, 1, "recipe without streamkit"], times[stream, 1, "recipe"]
        return [stream, figure(alone), figure(guarded), f"{guarded / alone - 1:+.0%}"]

    return table(["Stream", "SDK alone, µs", "With `http_client()`, µs", "Change"], map(row, REPLIES))


def speed(times: Times, laps: Laps) -> str:
    others = _peers(times)[2:]

    def row(stream: str) -> list[str]:
        floor, ours, *theirs = (times[stream, 1, peer] for peer in _peers(times))
        pairs = zip(laps[stream, 1, "streamkit"], laps[stream, 1, "floor"], strict=True)
        return [
            stream,
            *map(figure, (floor, ours, *theirs)),
            median_and_range([own / least for own, least in pairs], ".2f"),
            *(figure(t / ours) for t in theirs),
        ]

    costs = [f"{name}, µs" for name in ("Floor", "`wrap`", *others)]
    return (
        table(["Stream", *costs, "`wrap` ÷ floor", *(f"{name} ÷ `wrap`" for name in others)], map(row, REPLIES))
        + f"\n\nThe floor with json_repair takes {times['broken arguments', 1, 'json_repair']:.1f} µs on the broken"
        " arguments."
    )


def token_ids(times: Times) -> str:
    def row(way: str, answer: str) -> list[str]:
        plain, with_ids = times[answer, 1, way], times[answer, 1, f"{way} with ids"]
        return [f"{ways[way]}, {answer}", figure(plain), figure(with_ids), f"{with_ids / plain:.2f}"]

    ways = {"wrap": "`wrap`", "transport": "The transport"}
    return table(["Read by", "Plain, µs", "With ids, µs", "Ratio"], (row(way, a) for way in ways for a in ANSWERS))


def stages(times: Times) -> str:
    names = {"no stage": "None", **{name: f"`{name}`" for name in STAGES}, "streamkit": "All"}
    rows = ([label, *(figure(times[stream, 1, name]) for stream in REPLIES)] for name, label in names.items())
    return table(["Stage", *REPLIES], rows)


def growth(times: Times) -> str:
    def ratio(stream: str, name: str) -> str:
        return f"{times[stream, 10, name] / times[stream, 1, name]:.1f}" if (stream, 1, name) in times else ""

    names = GROWING
    return table(["Stream", *names], ([stream, *(ratio(stream, name) for name in names)] for stream in REPLIES))


def delay(held: dict[str, list[int]]) -> str:
    held = held | {"all": [count for counts in held.values() for count in counts]}
    rows = ([name, f"{len(c):,}", f"{c.count(0) / len(c):.0%}", max(c)] for name, c in held.items())
    return table(["Text", "Chunks", "Leave at once", "Most characters held"], rows)


def cases(right: dict[str, set[str]]) -> str:
    def row(label: str, kinds: Iterable[str]) -> list[object]:
        ids = {case.id for case in FAIR_CASES if case.kind in kinds}
        applies = {name: name != "json_repair" or kinds == ["arguments"] for name in right}
        return [label, len(ids), *(len(ids & right[name]) if applies[name] else "" for name in right)]

    rows = [row(label, [kind]) for kind, label in KINDS.items()]
    return table(["Kind", "Cases", *right], [*rows, row("All", {case.kind for case in FAIR_CASES})])


def plot(times: Times) -> str:
    groups = {stream: {peer: times[stream, 1, peer] for peer in _peers(times)} for stream in REPLIES}
    return bars("CPU time per chunk, in µs", groups).source + "\n"
