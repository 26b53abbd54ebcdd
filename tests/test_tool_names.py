import pytest

from streamkit.tool_names import Tools
from tests.support import tool

TOOLS = Tools([tool(name) for name in ("run_shell", "box.read_file", "mcp__desk__ticket", "a.find", "b.find")])

NAMES = {
    "case and separators are set aside": ("Run-Shell", "run_shell"),
    "so are quotes": ('"run_shell"', "run_shell"),
    "a tag's tail": ('run_shell" string="true', "run_shell"),
    "a leaked token": ("run_shell<|channel|>commentary", "run_shell"),
    "a second copy": ("run_shellrun_shell", "run_shell"),
    "a namespace that no tool has": ("functions.run_shell", "run_shell"),
    "and a server's prefix that was left out": ("ticket", "mcp__desk__ticket"),
    "a namespace that tools have is never dropped": ("box.run_shell", None),
    "nor is it exchanged": ("other.read_file", None),
    "a longer name is another name": ("run_shell_as_root", None),
    "so is one with more words": ("run_shell later", None),
    "or a part of one": ("shell", None),
    "two fits are none": ("find", None),
    "and so is nothing": ("", None),
}


@pytest.mark.parametrize(("written", "meant"), NAMES.values(), ids=list(NAMES))
def test_which_tool_a_name_means(written, meant):
    assert TOOLS.resolve(written) == meant
