import shutil
import subprocess
from pathlib import Path

import pytest

from tests.docs import blocks


@pytest.fixture(scope="session")
def ai_sdk(tmp_path_factory):
    """A folder with the AI SDK, in which run.js uses the docs' settings."""
    folder = tmp_path_factory.mktemp("ai_sdk")
    shutil.copytree(Path(__file__).with_name("ai_sdk"), folder, dirs_exist_ok=True)
    settings = blocks("js")["coding-agents.md-1"].replace('"http://localhost:8100/v1"', "process.argv[2]")
    (folder / "settings.js").write_text(settings)
    quietly = ["--no-package-lock", "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]
    subprocess.run(["npm", "install", *quietly], cwd=folder, check=True)
    return folder
