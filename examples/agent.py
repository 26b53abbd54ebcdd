"""One agent for any model: python examples/agent.py ollama:smollm2-1.7b [BASE_URL]"""

import sys

import streamkit


@streamkit.tool(read_only=True)
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Rain in {city}, 12 degrees."


def main(name: str, base_url: str | None = None) -> None:
    with streamkit.SyncClient(name, base_url=base_url, max_tokens=200) as client:
        agent = streamkit.Agent(client, [get_weather], instructions="Look the weather up.", max_steps=4)
        run = agent.run_sync("Will it rain in Lyon?")
    for result in run.results:
        print(f"{result.call.name}({result.call.arguments}): {result.content}")
    if run.paused_for:
        sys.exit(f"No answer: the run has paused for {run.paused_for}.")
    print(run.text)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (streamkit.StreamError, ValueError) as error:
        sys.exit(f"No answer: {error}")
