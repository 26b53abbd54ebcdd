"""What a response repeats of its request. Open Responses requires each of these fields, so none is ever absent."""

from streamkit.jsontext import Json, as_dict, as_list

# Where the request is silent these are the API's defaults. The server's own may differ, and it does not tell them.
_DEFAULTS: Json = {
    "background": False,
    "frequency_penalty": 0.0,
    "instructions": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "presence_penalty": 0.0,
    "prompt_cache_key": None,
    "safety_identifier": None,
    "temperature": 1.0,
    "tool_choice": "auto",
    "top_p": 1.0,
}
# These are never translated, so the request's own would be untrue.
_FIXED: Json = {"service_tier": "default", "top_logprobs": 0, "truncation": "disabled"}
_FUNCTION: Json = {"description": None, "parameters": None, "strict": None}


def settings_of(body: Json) -> Json:
    settings = {name: default if body.get(name) is None else body[name] for name, default in _DEFAULTS.items()}
    if as_dict(settings["tool_choice"]).get("type") == "allowed_tools":
        settings["tool_choice"] = {"mode": "auto"} | settings["tool_choice"]
    return {
        **settings,
        **_FIXED,
        "reasoning": {"effort": None, "summary": None} | as_dict(body.get("reasoning")),
        "text": _text(as_dict(body.get("text"))),
        "tools": [_FUNCTION | tool if tool["type"] == "function" else tool for tool in as_list(body.get("tools"))],
    }


def _text(options: Json) -> Json:
    form = as_dict(options.get("format")) or {"type": "text"}
    if form["type"] == "json_schema":
        form = {"name": "answer", "description": None} | form | {"strict": bool(form.get("strict"))}
    return options | {"format": form}
