"""Draws the README's picture of `streamkit demo`."""

import io
import logging
from pathlib import Path

from rich.console import Console, Group
from rich.terminal_theme import TerminalTheme

from streamkit.cli.demo import scenes

PICTURE = Path(__file__).with_name("demo.svg")

# Rich's own template loads a font from the web, which a README's image may not do.
TEMPLATE = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; font-size: {char_height}px; }}
.{unique_id}-title {{ font-family: sans-serif; font-size: 18px; }}
{styles}
</style>
{chrome}
<defs>{lines}</defs>
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}<g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""
COLOURS = [(22, 27, 34), (255, 123, 114), (86, 211, 100), (227, 179, 65), (121, 192, 255), (210, 168, 255)]
COLOURS += [(86, 212, 221), (230, 237, 243)]
THEME = TerminalTheme(COLOURS[0], COLOURS[7], COLOURS, [(88, 96, 105), *COLOURS[1:]])


def draw() -> str:
    console = Console(file=io.StringIO(), record=True, width=112, legacy_windows=False)
    console.print(Group(*scenes()))
    return console.export_svg(title="streamkit demo", theme=THEME, code_format=TEMPLATE, unique_id="demo")


if __name__ == "__main__":
    logging.disable()  # The picture shows the notices.
    PICTURE.write_text(draw(), "utf-8")
