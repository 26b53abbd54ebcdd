"""The questions and the checker of the Berkeley Function Calling Leaderboard, read from its package at run time.

BFCL is by Huanzhi Mao, Shishir Patil and others at Berkeley's Sky Computing Lab, under the Apache License 2.0:
https://github.com/ShishirPatil/gorilla/tree/main/berkeley-function-call-leaderboard
"""

import json
import subprocess
import sys
import zipfile
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from benchmarks.bfcl.question import Calls, CannotRun, Question
from streamkit.jsontext import Json

VERSION = "2026.3.23"
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def fetch(folder: Path) -> Path:
    """Gives the package's wheel. Its dependencies, every provider's SDK among them, are not needed."""
    wheel = folder / f"bfcl_eval-{VERSION}-py3-none-any.whl"
    if not wheel.exists():
        options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--dest={folder}"]
        command = [sys.executable, "-m", "pip", "download", *options, f"bfcl-eval=={VERSION}"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise CannotRun(f"pip could not download bfcl-eval {VERSION}:\n{done.stderr}")
    return wheel


def questions(wheel: Path, ids: Collection[str]) -> dict[str, Question]:
    """An id is a category, an underscore and a number."""
    sys.path.append(str(wheel))
    # The real module imports those SDKs. The checker only asks it whether a model's tool names lose their dots.
    models: Json = defaultdict(lambda: SimpleNamespace(underscore_to_dot=False))
    sys.modules["bfcl_eval.constants.model_config"] = SimpleNamespace(MODEL_CONFIG_MAPPING=models)  # type: ignore[assignment]
    data, found = zipfile.Path(wheel, "bfcl_eval/data/"), {}
    for category in {name.rpartition("_")[0] for name in ids}:
        file = f"BFCL_v4_{category}.json"
        truths = {} if "irrelevance" in category else _rows(data / "possible_answer" / file)
        for name, row in _rows(data / file).items():
            if name in ids:
                accepts = partial(_accepts, category, row["function"], truths.get(name))
                found[name] = Question(row["question"][0], [_tool(function) for function in row["function"]], accepts)
    return found


def _rows(file: zipfile.Path) -> dict[str, Json]:
    return {row["id"]: row for row in map(json.loads, file.read_bytes().splitlines())}


def _accepts(category: str, functions: list[Json], truth: Json | None, calls: Calls) -> bool:
    from bfcl_eval.constants.enums import Language
    from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker

    if truth is None:
        return not calls
    return bool(ast_checker(functions, calls, truth["ground_truth"], Language.PYTHON, category, "model")["valid"])


def _tool(function: Json) -> Json:
    described = {"name": function["name"], "description": function["description"]}
    return {"type": "function", "function": described | {"parameters": _json_schema(function["parameters"])}}


def _json_schema(schema: Json) -> Json:
    """BFCL names its types as Python does."""
    kind = schema.get("type", "any")
    schema = schema | {"type": _JSON_TYPES.get(kind, kind)}
    if "properties" in schema:
        schema["properties"] = {key: _json_schema(member) for key, member in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _json_schema(schema["items"])
    return schema
