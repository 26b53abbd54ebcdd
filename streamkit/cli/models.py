"""`streamkit models`."""

from typing import Annotated

import typer

from streamkit.cli.terminal import console, table
from streamkit.profiles import Profile, profile_for
from streamkit.profiles.registry import known_profiles


def models(names: Annotated[list[str] | None, typer.Argument(help="Show only these models' profiles.")] = None) -> None:
    """List the model profiles, and what each sets."""
    chosen = [(name, profile_for(name)) for name in names] if names else [(p.names, p) for p in known_profiles()]
    headings = ["Profile", "Model" if names else "Names contain", "Context", "Sampling", "Reasoning", "Files"]
    console().print(table(headings, [[type(profile).__name__, name, *_facts(profile)] for name, profile in chosen]))


def _facts(profile: Profile) -> list[object]:
    level = profile.reasoning or profile.default_reasoning
    sampling = profile.sampling_for(thinks=level not in (None, "off"))
    images = "images" if profile.takes_images else ""
    pdf = {"pages": "PDF as images", "file": "PDF", None: ""}[profile.takes_pdf_as]
    return [
        profile.context_size or 0,
        "\n".join(f"{name} {value}" for name, value in sampling.items()) or "the server's",
        (level or "the server's") if profile.reasoning_levels else "none",
        "\n".join(filter(None, [images, pdf])),
    ]
