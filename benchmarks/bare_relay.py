"""The least that streamkit's libraries can do: python -m benchmarks.bare_relay UPSTREAM PORT

It hands bytes from aiohttp to uvicorn. It has no timeout, and does not notice a client that leaves.
"""

import sys
from functools import cache

import aiohttp
import uvicorn


@cache
def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(sys.argv[1], connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout())


async def app(scope, receive, send) -> None:
    parts = [await receive()]
    while parts[-1]["more_body"]:
        parts.append(await receive())
    body = b"".join(part["body"] for part in parts)
    async with session().request(scope["method"], scope["path"], data=body) as response:
        await send({"type": "http.response.start", "status": response.status})
        while data := await response.content.readany():
            await send({"type": "http.response.body", "body": data, "more_body": True})
    await send({"type": "http.response.body"})


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[2]), lifespan="off", ws="none", access_log=False, proxy_headers=False)
