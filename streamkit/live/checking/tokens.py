"""What vLLM's model really reads and writes, by way of `/tokenize` and `/detokenize`."""

from collections.abc import Iterator
from contextlib import suppress

import anyio

from streamkit.client.client import Client
from streamkit.drivers.libraries import library_for
from streamkit.errors import StreamError
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump, load_object
from streamkit.providers.endpoint import Endpoint

_PATIENCE = 10

# Each part holds a word that stands nowhere else, so the rendered prompt shows whether the template kept it.
PARTS = {"system prompts": "quillwort", "tools": "list_ferries", "past calls": "Ouessant", "tool results": "spindrift"}
_PORT = {"type": "object", "properties": {"port": {"type": "string", "description": "A port."}}, "required": ["port"]}
_CALL = {"name": "get_tide", "arguments": dump({"port": PARTS["past calls"]})}
_CONVERSATION: Json = {
    "messages": [
        {"role": "system", "content": f"You are {PARTS['system prompts']}."},
        {"role": "user", "content": "How is the sea?"},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "example01", "type": "function", "function": _CALL}],
        },
        {"role": "tool", "tool_call_id": "example01", "content": f"There is {PARTS['tool results']}."},
    ],
    "tools": [
        {"type": "function", "function": {"name": name, "description": "Look it up.", "parameters": _PORT}}
        for name in (_CALL["name"], PARTS["tools"])
    ],
}


class Tokenizer:
    """A vLLM server's routes for tokens, which stand beside `/v1`. A gateway may not offer them."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint, self._model = endpoint, model

    async def rendered_prompt(self) -> str | None:
        """What the chat template makes of a conversation with all of `PARTS`."""
        return await self._text((await self._post("../tokenize", _CONVERSATION)).get("tokens"))

    async def written(self, body: bytes) -> str | None:
        """The model's own text behind a streamed response, before any parser. None if its ids are missing or short."""
        chunks = [load_object(line.removeprefix("data:")) or {} for line in body.decode(errors="replace").split("\n")]
        ids = list(_ids_in(chunks))
        counts = [as_dict(chunk.get("usage")).get("completion_tokens") for chunk in chunks]
        return await self._text(ids) if len(ids) in counts else None

    async def _text(self, ids: object) -> str | None:
        if not as_list(ids):
            return None
        return as_str((await self._post("../detokenize", {"tokens": ids})).get("prompt")) or None

    async def _post(self, path: str, fields: Json) -> Json:
        # This is only evidence: without it the check goes on, and says what it could not see.
        with anyio.move_on_after(_PATIENCE), suppress(StreamError, library_for(None).HTTPError):
            parts = [part async for part in self._endpoint.read(path, {"model": self._model} | fields, {})]
            return load_object(b"".join(parts).decode(errors="replace")) or {}
        return {}


async def tokenizer_of(endpoint: Endpoint, client: Client) -> Tokenizer | None:
    """None unless the server says that it is vLLM. Others may answer 400 to a request for token ids."""
    with suppress(StreamError):
        model = await client.model()
        if any((entry["id"], entry.get("owned_by")) == (model, "vllm") for entry in await endpoint.models()):
            return Tokenizer(endpoint, model)
    return None


def _ids_in(chunks: list[Json]) -> Iterator[int]:
    for chunk in chunks:
        for choice in as_list(chunk.get("choices")):
            yield from as_list(as_dict(choice).get("token_ids"))
