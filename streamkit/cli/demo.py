"""`streamkit demo`."""

from collections.abc import Iterator
from importlib.resources import files

from rich.console import Group, RenderableType
from rich.text import Text

from streamkit.cli.comparison import comparison
from streamkit.cli.terminal import console
from streamkit.drivers.replay import replay
from streamkit.stages import default_pipeline
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording

_WIDEST = 112
_SCENES = {
    "swallowed-call": ("The server swallows a call", "vLLM with the wrong tool parser. The agent just stops."),
    "call-as-text": ("Tool calls arrive as text", "Ollama, with the tools described in the prompt."),
    "broken-arguments": ("Arguments are broken JSON", "vLLM's hermes parser: bad escapes and a spare brace."),
    "refused-request": ("The server refuses the request", 'llama.cpp: "tools param requires --jinja flag".'),
    "skipped-call": (
        "A required call is skipped",
        "llama.cpp, with the tools in the prompt. The model makes the result up.",
    ),
    "hidden-error": ("An error hides in a 200", "Ollama's model process was killed in mid-answer."),
}


def demo() -> None:
    """Replay six real faults without and with streamkit. Needs no server, key or network."""
    terminal = console()
    terminal.print(Group(*scenes()), width=min(terminal.width, _WIDEST))


def scenes() -> Iterator[RenderableType]:
    yield Text.assemble(("streamkit", "bold green"), " on six recorded responses of real models, SmolLM3 and SmolLM2\n")
    for number, (name, (fault, origin)) in enumerate(_SCENES.items(), 1):
        recording = Recording.from_bytes((files(__package__) / "recordings" / f"{name}.sse").read_bytes())
        yield Text.assemble((f" {number} ", "bold reverse"), (f" {fault}  ", "bold"), (origin, "dim"))
        table = comparison(read_plainly(recording), replay(recording, default_pipeline()), is_brief=True)
        table.show_header = number == 1
        yield table
        yield Text()
    yield Text.assemble(("Try a stream of your own: ", "dim"), ("streamkit replay FILE --request REQUEST.json", "cyan"))
