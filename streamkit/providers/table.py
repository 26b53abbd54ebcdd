"""Providers as data. Per-model rules change monthly, so users can replace any of it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from streamkit.jsontext import Json, as_dict

Levels = Mapping[str, Json]


@dataclass(frozen=True, slots=True, kw_only=True)
class Provider:
    """Where a provider is, and how it wants a request spelt."""

    name: str
    """As in `provider:model`."""
    base_url: str
    """It may hold `{region}` for AWS, and `{host}`, `{project}` and `{location}` for Google."""
    key_variables: tuple[str, ...] = ()
    """The environment variables that may hold its key, in the order in which they count."""
    is_hosted: bool = True
    """False for a server that users run themselves."""
    cloud: Literal["aws", "google"] | None = None
    """Whose credentials sign its requests."""
    api: Literal["chat", "messages", "converse"] = "chat"
    """Chat completions, Anthropic's Messages or Bedrock's Converse."""
    max_tokens_field: str = "max_tokens"
    """Its name for the limit on an answer."""
    reasoning_levels: Levels | None = None
    """Each level's request fields. None takes the model's profile's."""
    tools_need_reasoning_off: bool = False
    """Whether it takes tools only while the model does not think."""
    checks_strict_tools: bool = False
    """Whether it holds a call to a strict tool's schema."""
    takes_json_schema: bool = True
    """Whether it takes a schema in `response_format`."""
    model_prefix: str = ""
    """What a request puts before the model's name."""
    usage_omits_reasoning: bool = False
    """Whether `completion_tokens` leaves the reasoning out."""
    priced_as: str = ""
    """Its id in genai-prices."""
    by_model: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Other values of these fields for the models that a pattern fits. Later patterns win."""
    respell: Callable[[Json], Json] = dict
    """Turns a profile's defaults, which are in vLLM's spelling, into this provider's."""

    def for_model(self, model: str) -> "Provider":
        """This provider with the `by_model` rules that fit applied."""
        fitting = (changes for pattern, changes in self.by_model.items() if re.search(pattern, model))
        return replace(self, **{name: value for changes in fitting for name, value in changes.items()})


def _with_efforts_only(fields: Json) -> Json:
    """For a server with no `top_k` and no template arguments."""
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


def _efforts(off: str) -> dict[str, Any]:
    """For a model that cannot stop thinking, `off` is the least that it takes."""
    efforts = {"off": off, "low": "low", "medium": "medium", "high": "high"}
    return {"reasoning_levels": {level: {"reasoning_effort": effort} for level, effort in efforts.items()}}


def _adaptive(off: Json) -> dict[str, Any]:
    """Without `display`, the newer models send only a signature for their thinking."""
    thinking = {
        level: {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": level}}
        for level in ("low", "medium", "high")
    }
    return {"reasoning_levels": {"off": off, **thinking}}


_NO_THINKING = {"thinking": {"type": "disabled"}}
_NO_LEVELS: Mapping[str, Any] = {"reasoning_levels": {}}
_BUDGETS = {"low": 2048, "medium": 4096, "high": 12_288}
_CLAUDE: dict[str, Mapping[str, Any]] = {
    "claude": {"api": "messages", "takes_json_schema": True, **_adaptive(_NO_THINKING)},
    r"claude-(3|(opus|sonnet|haiku)-4(?!-[6-9]))": {
        "reasoning_levels": {"off": _NO_THINKING}
        | {level: {"thinking": {"type": "enabled", "budget_tokens": size}} for level, size in _BUDGETS.items()}
    },
    r"claude-(fable|mythos|opus-5-[5-9])": _adaptive({"output_config": {"effort": "low"}}),
    r"claude-sonnet-5-[5-9]": _adaptive({"thinking": {"type": "between_tools"}}),
}
_GEMINI: dict[str, Mapping[str, Any]] = {"gemini": _efforts("low"), r"gemini-2\.5-flash": _efforts("none")}
_GPT: dict[str, Mapping[str, Any]] = {
    r"gpt-(3|4)": _NO_LEVELS,
    r"gpt-5(?![.\d])": _efforts("minimal"),
    r"\bo\d": _efforts("low"),
    r"gpt-(5\.[46]|6)": {"tools_need_reasoning_off": True},
    r"gpt-6(\.\d)?-astra|gpt-6\.[12]-sol": _efforts("low"),
    r"gpt-5(\.\d)?-chat": _NO_LEVELS,
}
_GROK = {r"grok-(4\.20|code|build)": _NO_LEVELS, r"grok-(4\.[5-9]|build-latest)": _efforts("low")}
_MANTLE = "https://bedrock-mantle.{region}.api.aws"
_DEEPSEEK_LEVELS = {"off": _NO_THINKING} | {
    level: {"thinking": {"type": "enabled"}, "reasoning_effort": effort}
    for level, effort in (("low", "low"), ("medium", "high"), ("high", "max"))
}


def _local(name: str, port: int, key_variable: str, **facts: Any) -> Provider:
    return Provider(
        name=name, base_url=f"http://localhost:{port}/v1", key_variables=(key_variable,), is_hosted=False, **facts
    )


PROVIDERS = {
    provider.name: provider
    for provider in (
        _local("vllm", 8000, "VLLM_API_KEY"),
        _local("ollama", 11434, "OLLAMA_API_KEY", respell=_with_efforts_only),
        _local("lmstudio", 1234, "LM_API_TOKEN"),
        _local("llamacpp", 8080, "LLAMA_API_KEY", respell=_for_llamacpp),
        Provider(
            name="openai",
            base_url="https://api.openai.com/v1",
            key_variables=("OPENAI_API_KEY",),
            max_tokens_field="max_completion_tokens",
            checks_strict_tools=True,
            priced_as="openai",
            by_model=_GPT,
        ),
        Provider(
            name="gemini",
            base_url="https://generativelanguage.googleapis.com/v1beta/openai",
            key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            usage_omits_reasoning=True,
            priced_as="google",
            by_model=_GEMINI,
            respell=_with_efforts_only,
        ),
        Provider(
            name="xai",
            base_url="https://api.x.ai/v1",
            key_variables=("XAI_API_KEY",),
            usage_omits_reasoning=True,
            priced_as="x-ai",
            by_model=_GROK,
        ),
        Provider(
            name="deepseek",
            base_url="https://api.deepseek.com",
            key_variables=("DEEPSEEK_API_KEY",),
            reasoning_levels=_DEEPSEEK_LEVELS,
            takes_json_schema=False,
            priced_as="deepseek",
        ),
        Provider(
            name="anthropic",
            base_url="https://api.anthropic.com",
            key_variables=("ANTHROPIC_API_KEY",),
            api="messages",
            priced_as="anthropic",
            by_model=_CLAUDE,
        ),
        Provider(
            name="bedrock",
            base_url=f"{_MANTLE}/v1",
            key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
            cloud="aws",
            max_tokens_field="max_completion_tokens",
            priced_as="aws",
            respell=_with_efforts_only,
            by_model={
                r"gemma-4|gpt-[56]|grok": {"base_url": f"{_MANTLE}/openai/v1"},
                r"^(us|us-gov|ca|eu|apac|jp|au|in|global)\.|^arn:|:\d+$": {
                    "base_url": "https://bedrock-runtime.{region}.amazonaws.com/openai/v1"
                },
                # An application's profile hides its model, and Converse is the one API that all of them have.
                r"nova|llama|cohere|jamba|deepseek\.r1|claude|application-inference-profile/": {
                    "base_url": "https://bedrock-runtime.{region}.amazonaws.com",
                    "api": "converse",
                    "max_tokens_field": "max_tokens",
                    "reasoning_levels": {},
                    "takes_json_schema": False,
                },
                **_GPT,
                **_GROK,
                **_CLAUDE,
                r"claude-(fable-5|opus-4-1)": {"takes_json_schema": False},
            },
        ),
        Provider(
            name="vertex",
            base_url="https://{host}/v1/projects/{project}/locations/{location}/endpoints/openapi",
            cloud="google",
            usage_omits_reasoning=True,
            priced_as="google",
            respell=_with_efforts_only,
            by_model={
                "^gem(ini|ma)": {"model_prefix": "google/"},
                **_GEMINI,
                "^claude": {"base_url": "https://{host}/v1"},
                **_CLAUDE,
            },
        ),
    )
}
"""The built-in providers and local servers, by the name that stands before the colon in `provider:model`."""


def split_name(name: str) -> tuple[Provider, str]:
    """`provider:model`, where either may be left out. A model's own name may hold a colon, as Ollama's do."""
    prefix, _, model = name.partition(":")
    return (PROVIDERS[prefix], model) if prefix in PROVIDERS else (PROVIDERS["vllm"], name)
