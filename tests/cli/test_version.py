import re
import subprocess
import sys
import tomllib

import pytest
from typer.testing import CliRunner

from streamkit.cli import build
from tests.support import ROOT


def test_the_version_is_shown():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert CliRunner().invoke(build(["demo"]), ["--version"]).stdout == f"streamkit {version}\n"


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_it_does_not_import_the_library(flag):
    command = [sys.executable, "-X", "importtime", "-m", "streamkit", flag]
    imported = re.findall(r"\| +streamkit\.(\w+)", subprocess.run(command, capture_output=True, text=True).stderr)
    assert set(imported) == {"cli", "extras"}
