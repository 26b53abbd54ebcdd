"""How a command ends over input that it cannot use."""

import sys
from typing import NoReturn


def fail(message: str) -> NoReturn:
    from streamkit.cli.terminal import console, plain

    console(stderr=True).print(plain("Error:", "bold red"), plain(message), soft_wrap=True)
    sys.exit(2)
