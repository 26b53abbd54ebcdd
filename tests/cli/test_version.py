import tomllib

from typer.testing import CliRunner

from streamkit.cli import build
from tests.support import ROOT


def test_the_version_is_shown():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert CliRunner().invoke(build(["demo"]), ["--version"]).stdout == f"streamkit {version}\n"
