"""The settings that point each coding agent at a model. Where an agent allows it, they have a file of their own."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from streamkit.jsontext import Json, dump

KEY_VARIABLE = "STREAMKIT_API_KEY"

_LONGEST_OUTPUT = 16_384
_EXPANDED_BY_OPENCODE = re.compile(r'(?<!"apiKey": ")\{(?=env:|file:)')
# Codex knows nothing of a model that is not in its catalog, and one that is has these in place of its own prompt.
_CODEX_INSTRUCTIONS = """\
You are a coding agent. You work in the user's folder, through the tools that you are given.

Read the code before you change it, and follow any AGENTS.md that applies. Search with `rg` where it is installed. \
Keep changes small and in the style of the code around them, and leave alone what the user has changed. \
Run the tests that bear on your change. Do not commit, and do not delete work, unless you are asked to.

Edit files with `apply_patch`. Its input has this form, with paths relative to the working folder:

*** Begin Patch
*** Update File: src/app.py
@@ def greet():
-    print("Hi")
+    print("Hello")
*** Add File: notes.txt
+Each line of a new file begins with a plus.
*** End Patch

Go on until the task is done. Then say briefly what you changed, and what you could not check."""


@dataclass(frozen=True, slots=True)
class Model:
    url: str
    name: str
    context: int | None
    needs_key: bool

    @property
    def output(self) -> int:
        """Servers refuse a request whose prompt and `max_tokens` together pass the context."""
        return min(_LONGEST_OUTPUT, self.context // 4) if self.context else _LONGEST_OUTPUT


@dataclass(frozen=True, slots=True)
class Settings:
    path: Path
    text: str
    command: str
    """What starts the agent with them."""
    other_files: dict[Path, Json] = field(default_factory=dict)
    """Those that `text` names."""


def for_codex(model: Model) -> Settings:
    home = _folder("CODEX_HOME", ".codex")
    catalog_path = home / "streamkit.models.json"
    lines = [f"model = {dump(model.name)}", 'model_provider = "streamkit"']
    if model.context:
        lines.append(f"model_context_window = {model.context}")
    lines += [f"model_catalog_json = {dump(str(catalog_path))}", 'web_search = "disabled"', ""]
    lines += ["[model_providers.streamkit]", 'name = "streamkit"', f"base_url = {dump(model.url)}"]
    lines.append('wire_api = "responses"')
    if model.needs_key:
        lines.append(f'env_key = "{KEY_VARIABLE}"')
    entry = {
        "slug": model.name,
        "display_name": model.name,
        "apply_patch_tool_type": "freeform",
        "shell_type": "unified_exec",
        "truncation_policy": {"mode": "tokens", "limit": min(10_000, model.output)},
        "supported_reasoning_levels": [],
        "experimental_supported_tools": [],
        "support_verbosity": False,
        "supported_in_api": True,
        "visibility": "list",
        "priority": 0,
        "base_instructions": _CODEX_INSTRUCTIONS,
    }
    text = "\n".join(lines) + "\n"
    return Settings(
        home / "streamkit.config.toml", text, "codex --profile streamkit", {catalog_path: {"models": [entry]}}
    )


def for_opencode(model: Model) -> Settings:
    limits = {"limit": {"context": model.context, "output": model.output}} if model.context else {}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": model.url, "apiKey": f"{{env:{KEY_VARIABLE}}}" if model.needs_key else "none"},
        "models": {model.name: limits},
    }
    settings = {"model": f"streamkit/{model.name}", "provider": {"streamkit": provider}}
    # opencode expands `{env:…}` and `{file:…}` anywhere in the file's text, and the server has chosen the model's name.
    text = _EXPANDED_BY_OPENCODE.sub(r"\\u007b", as_text(settings))
    return Settings(Path("opencode.json").absolute(), text, "opencode")


def for_pi(model: Model) -> Settings:
    sizes = {"contextWindow": model.context, "maxTokens": model.output} if model.context else {}
    provider = {
        "baseUrl": model.url,
        "api": "openai-completions",
        # Its versions disagree on how a variable is named, and all of them run a command.
        "apiKey": f"!printenv {KEY_VARIABLE}" if model.needs_key else "none",
        "models": [{"id": model.name, **sizes}],
    }
    path = _folder("PI_CODING_AGENT_DIR", ".pi/agent") / "models.json"
    command = shlex.join(["pi", "--model", f"streamkit/{model.name}"])
    return Settings(path, as_text({"providers": {"streamkit": provider}}), command)


def for_claude(model: Model) -> Settings:
    variables = {"ANTHROPIC_BASE_URL": model.url.removesuffix("/v1"), "ANTHROPIC_MODEL": model.name}
    variables |= {f"ANTHROPIC_DEFAULT_{size}_MODEL": model.name for size in ("OPUS", "SONNET", "HAIKU")}
    if model.context:
        variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(model.context)
    variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(model.output)
    # Both are set, or it would send the key that it has for Anthropic to this server.
    variables["ANTHROPIC_API_KEY"] = ""
    variables["ANTHROPIC_AUTH_TOKEN"] = "" if model.needs_key else "none"
    settings: Json = {"env": variables}
    if model.needs_key:
        settings["apiKeyHelper"] = f"printenv {KEY_VARIABLE}"
    path = _folder("CLAUDE_CONFIG_DIR", ".claude") / "streamkit.json"
    return Settings(path, as_text(settings), shlex.join(["claude", "--settings", str(path)]))


def as_text(settings: Json) -> str:
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).absolute()
