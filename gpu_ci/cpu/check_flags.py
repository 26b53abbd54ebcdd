"""Gives each `vllm serve` command of a plan to vLLM's own argument parser. Run it with vLLM's Python.

    python -m gpu_ci --plan | .gpu_ci/vllm/bin/python -m gpu_ci.cpu.check_flags

It needs no GPU and no model files. That vLLM accepts a parser does not show that it suits the model.
"""

import os
import shlex
import sys
from pathlib import Path

os.environ.update(VLLM_TARGET_DEVICE="cpu", VLLM_NO_USAGE_STATS="1", DO_NOT_TRACK="1")

from vllm.entrypoints.common.cli_args import make_arg_parser, validate_parsed_serve_args
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager
from vllm.utils.argparse_utils import FlexibleArgumentParser


def main() -> int:
    lines = (shlex.split(line, comments=True) for line in sys.stdin)
    commands = [words[2:] for words in lines if words[1:2] == ["serve"] and Path(words[0]).name == "vllm"]
    if not commands:
        sys.exit("The input holds no vllm serve command.")
    parser, refused = make_arg_parser(FlexibleArgumentParser()), False
    for command in commands:
        try:
            options = parser.parse_args(command)
            validate_parsed_serve_args(options)
            # argparse takes any name for a parser, so look them up as the server would.
            if options.tool_call_parser:
                ToolParserManager.get_tool_parser(options.tool_call_parser)
            if options.reasoning_parser:
                ReasoningParserManager.get_reasoning_parser(options.reasoning_parser)
        except (Exception, SystemExit) as fault:
            refused = True
            print(f"refused: {shlex.join(command)}\n    {fault!r}")
        else:
            print(f"accepted: {shlex.join(command)}")
    return int(refused)


if __name__ == "__main__":
    sys.exit(main())
