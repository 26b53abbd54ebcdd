"""The pages of the docs, their code blocks, and how one is run."""

import ast
import asyncio
import gc
import inspect
import re

from streamkit.testing import Reply
from tests.support import CALL, ROOT, TOOLS

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    fence = re.compile(rf"^```{language}\n(.*?)^```", re.M | re.S)
    found = {page.name: fence.findall(page.read_text("utf-8")) for page in PAGES}
    return {f"{page}-{number}": code for page in found for number, code in enumerate(found[page], 1)}


def commands(block):
    return [re.sub(r"\s+#.*", "", line) for line in block.replace("\\\n", "").splitlines()]


def answer(request):
    if "response_format" in request:
        return Reply('{"city": "Lyon"}')
    return Reply("It is sunny." if request["messages"][-1]["role"] == "tool" else CALL)


def run_program(code, filename, url, **names):
    """Runs `code` against the server at `url`, with the names that the docs take for granted."""
    names.update(model="scripted", messages=[{"role": "user", "content": "Go."}], tools=[TOOLS["get_weather"]])
    code = code.replace("http://localhost:8000/v1", url)
    result = eval(compile(code, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(result):
        asyncio.run(result)
    names.clear()
    gc.collect()
