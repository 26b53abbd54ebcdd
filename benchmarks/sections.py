"""The figures as the sections and the plot of docs/performance.md."""

from collections.abc import Iterable, Sequence

from benchmarks.accuracy import FAIR_CASES
from benchmarks.contenders import STAGES
from benchmarks.workloads import REPLIES
from streamkit.live.page import bars, figure

Times = dict[tuple[str, int, str], float]
"""Microseconds per chunk, by stream, scale and contender."""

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


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head, *body = ("| " + " | ".join(map(str, row)) + " |" for row in (headings, *rows))
    return "\n".join([head, "|---|" + "--:|" * (len(headings) - 1), *body])


def speed(times: Times) -> str:
    def row(stream: str) -> list[str]:
        floor, ours, sdk, litellm = (times[stream, 1, peer] for peer in PEERS)
        return [stream, *map(figure, (floor, ours, sdk, litellm, ours / floor, sdk / ours, litellm / ours))]

    ratios = ["`wrap` ÷ floor", "SDK ÷ `wrap`", "LiteLLM ÷ `wrap`"]
    alone, guarded = (times["prose", 1, name] for name in ("openai SDK", "SDK on the transport"))
    return (
        _table(["Stream", "Floor, µs", "`wrap`, µs", "SDK, µs", "LiteLLM, µs", *ratios], map(row, REPLIES))
        + f"\n\nThe floor with json_repair takes {times['broken arguments', 1, 'json_repair']:.1f} µs on the broken"
        f" arguments.\nOn streamkit's transport, the SDK takes {guarded:.1f} µs on prose: {guarded / alone - 1:+.0%}."
    )


def stages(times: Times) -> str:
    names = {"no stage": "None", **{name: f"`{name}`" for name in STAGES}, "streamkit": "All five"}
    rows = ([label, *(figure(times[stream, 1, name]) for stream in REPLIES)] for name, label in names.items())
    return _table(["Stage", *REPLIES], rows)


def growth(times: Times) -> str:
    def ratio(stream: str, name: str) -> str:
        return f"{times[stream, 10, name] / times[stream, 1, name]:.1f}" if (stream, 1, name) in times else ""

    names = (*PEERS, "json_repair")
    return _table(["Stream", *names], ([stream, *(ratio(stream, name) for name in names)] for stream in REPLIES))


def delay(held: list[int]) -> str:
    at_once, most = held.count(0) / len(held), max(held)
    return f"In the Markdown prose, {at_once:.0%} of the chunks leave at once, and at most {most} characters are held."


def cases(right: dict[str, set[str]]) -> str:
    def row(label: str, kinds: Iterable[str]) -> list[object]:
        ids = {case.id for case in FAIR_CASES if case.kind in kinds}
        applies = {name: name != "json_repair" or kinds == ["arguments"] for name in right}
        return [label, len(ids), *(len(ids & right[name]) if applies[name] else "" for name in right)]

    rows = [row(label, [kind]) for kind, label in KINDS.items()]
    return _table(["Kind", "Cases", *right], [*rows, row("All", {case.kind for case in FAIR_CASES})])


def plot(times: Times) -> str:
    groups = {stream: {peer: times[stream, 1, peer] for peer in PEERS} for stream in REPLIES}
    return bars("CPU time per chunk, in µs", groups).source + "\n"
