"""The pages of the docs, and their code blocks."""

import re

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    fence = re.compile(rf"^```{language}\n(.*?)^```", re.M | re.S)
    found = {page.name: fence.findall(page.read_text("utf-8")) for page in PAGES}
    return {f"{page}-{number}": code for page in found for number, code in enumerate(found[page], 1)}


def commands(block):
    return [re.sub(r"\s+#.*", "", line) for line in block.replace("\\\n", "").splitlines()]
