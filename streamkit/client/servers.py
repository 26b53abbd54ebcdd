"""What differs between servers."""

from collections.abc import Callable
from dataclasses import dataclass

from streamkit.jsontext import Json, as_dict


@dataclass(frozen=True, slots=True)
class Server:
    name: str
    base_url: str
    key_variable: str
    respell: Callable[[Json], Json] = dict
    """Turns a profile's defaults, which are in vLLM's spelling, into this server's."""


def _for_ollama(fields: Json) -> Json:
    """It has no `top_k` here and no template arguments, but maps efforts itself."""
    fields = {key: value for key, value in fields.items() if key != "top_k"}
    thinks = as_dict(fields.pop("chat_template_kwargs", None)).get("enable_thinking")
    if thinks is not None:
        effort = fields.get("reasoning_effort", "high" if thinks else "none")
        fields["reasoning_effort"] = "high" if effort == "xhigh" else effort
    return fields


def _for_llamacpp(fields: Json) -> Json:
    """Build 9222 lacks `reasoning_effort`, but hands the template its arguments."""
    fields = dict(fields)
    if effort := fields.pop("reasoning_effort", None):
        wanted = {"enable_thinking": False} if effort == "none" else {"reasoning_effort": effort}
        fields["chat_template_kwargs"] = as_dict(fields.get("chat_template_kwargs")) | wanted
    return fields


SERVERS = {
    server.name: server
    for server in (
        Server("vllm", "http://localhost:8000/v1", "VLLM_API_KEY"),
        Server("ollama", "http://localhost:11434/v1", "OLLAMA_API_KEY", _for_ollama),
        Server("lmstudio", "http://localhost:1234/v1", "LM_API_TOKEN"),
        Server("llamacpp", "http://localhost:8080/v1", "LLAMA_API_KEY", _for_llamacpp),
    )
}


def split_name(name: str | None) -> tuple[Server, str]:
    """`server:model`, where either may be left out. A model's own name may hold a colon, as Ollama's do."""
    prefix, _, model = (name or "").partition(":")
    return (SERVERS[prefix], model) if prefix in SERVERS else (SERVERS["vllm"], name or "")
