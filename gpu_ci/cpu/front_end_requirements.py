"""Prints the requirements of a vLLM wheel, less the gigabytes that only its engine needs."""

import re
import sys
from importlib.metadata import distributions

_ENGINE = re.compile(
    "torch|pynv|flashinfer|tilelang|nvidia|nvtx|fastsafe|instanttensor|quack|tokenspeed|humming", re.IGNORECASE
)

if __name__ == "__main__":
    [wheel] = distributions(path=[sys.argv[1]])
    print(*(line for line in wheel.requires or () if "extra ==" not in line and not _ENGINE.match(line)), sep="\n")
