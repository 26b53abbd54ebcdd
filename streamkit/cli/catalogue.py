"""What `--help` says about the commands. Listing them imports none of them."""

# Each command has a module in this package, with a function or a group of the same name.
GROUPS = {
    "Mend a server's responses": {
        "serve": "Run streamkit as a proxy in front of a server.",
        "connect": "Print the settings that point a coding agent at the proxy.",
    },
    "See what streamkit would change": {
        "demo": "Replay six real faults without and with streamkit.",
        "survey": "Show by model what it would do to your logged outputs.",
        "replay": "Show one recorded response without and with it.",
    },
    "Test a model or a server": {
        "check": "Test a live model's tool calls, without and with streamkit.",
        "bench": "Measure a server's latency and throughput.",
        "eval": "Try your own agent and cases on several models and prompts.",
        "cases": "Turn saved exchanges into cases for `eval`.",
        "compare": "Show what changed between two reports.",
        "fuzz": "Test a pipeline on damaged streams, or provoke a live model.",
        "mcp": "Offer `check` and `eval` to an MCP client.",
    },
    "Work with the client": {
        "chat": "Talk to a model, and see its reasoning, calls and repairs.",
        "use": "Choose the model that is used when none is named.",
        "models": "List the model profiles, and what each one sets.",
        "usage": "Sum up a ledger's tokens and costs by model.",
        "auth": "Keep API keys in the system keyring.",
    },
}

_URL = "http://localhost:8000/v1"

# For each command's help: what an example does, and its words after `streamkit`.
EXAMPLES = {
    "streamkit": {
        "See what it does. This needs no server.": "demo",
        "Put it in front of a server, and point your client at port 8100.": f"serve --upstream {_URL}",
    },
    "serve": {
        "Mend a server's responses. Clients then use http://127.0.0.1:8100/v1.": f"serve --upstream {_URL}",
        "Change nothing yet, and save what is faulty.": f"serve --upstream {_URL} --observe-only --save-to saved",
    },
    "connect": {
        "Print the settings for Codex.": "connect codex",
        "Save the settings for opencode.": "connect opencode --write",
    },
    "demo": {"See six faults before and after.": "demo"},
    "survey": {
        "Count what would change in a log.": "survey outputs.jsonl --request request.json",
        "See each example before and after, in a browser.": "survey saved --html > survey.html",
    },
    "replay": {"Replay a response that `curl -N` has saved.": "replay answer.sse --request request.json"},
    "check": {"Test a server's model, and keep the report.": f"check --url {_URL} --json before.json"},
    "bench": {
        "Measure streamkit's own cost. This needs no server.": "bench",
        "Measure a server, and plot the figures.": f"bench --url {_URL} --html bench.html",
    },
    "eval": {"Try an agent on a set of cases.": f"eval cases.csv --agent my_module:agent --url {_URL}"},
    "cases": {"Make a set from what `serve --save-to saved` has kept.": "cases saved > cases.jsonl"},
    "compare": {"See what an upgrade has changed.": "compare before.json after.json"},
    "fuzz": {
        "Test a stage of your own.": "fuzz --stage my_module:stage",
        "Find out how a live model breaks.": f"fuzz --url {_URL}",
    },
    "mcp": {"Offer one server, set and agent.": f"mcp --server {_URL} --set cases.csv --agent my_module:agent"},
    "chat": {"Talk to a server's model.": f"chat --url {_URL}"},
    "use": {"Choose a model on Ollama.": "use ollama:qwen3:8b", "Show the choice.": "use"},
    "models": {"Show the profile that a model gets.": "models Qwen/Qwen3-8B"},
    "usage": {"Sum up a ledger, and list its last three requests.": "usage ledger.jsonl --latest 3"},
    "auth": {"Store a key.": "auth set openai", "See whether it works.": "auth test openai"},
    "auth set": {"Store a key, which you then type.": "auth set openai"},
    "auth list": {"See which providers have a key.": "auth list"},
    "auth remove": {"Forget a key.": "auth remove openai"},
    "auth test": {"See whether a key works.": "auth test openai"},
}
