"""An agent to evaluate. Its tools are stand-ins, since an evaluation really runs them."""

import streamkit


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"{city}: 17 degrees."


def find_train(city: str) -> str:
    """Find the next train to a city."""
    return f"The train to {city} leaves at 9:40."


def agent(client: streamkit.Client) -> streamkit.Agent:
    return streamkit.Agent(client, [get_weather, find_train], max_steps=4)
