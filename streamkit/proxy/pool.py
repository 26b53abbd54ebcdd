"""Opens connections to the upstream, and keeps idle ones for the next request."""

import asyncio
import socket
import ssl
import time
from collections.abc import Sequence

from aiohappyeyeballs import AddrInfoType, start_connection

from streamkit.proxy.connection import Connection

_SECONDS_TO_CONNECT = 10
_SECONDS_BEFORE_THE_NEXT_ADDRESS = 0.25
_SECONDS_TO_KEEP_ADDRESSES = 10
# uvicorn, and so vLLM, closes an idle connection after 5 s. Reusing one at that moment would fail.
_SECONDS_IDLE = 4


class ConnectError(ConnectionError):
    """No connection was made, so nothing was sent. Its cause says why."""


class Pool:
    def __init__(self, host: str, port: int, tls: ssl.SSLContext | None) -> None:
        self._host, self._port, self._tls = host, port, tls
        self._idle: dict[Connection, asyncio.TimerHandle] = {}
        self._addresses: Sequence[AddrInfoType] = ()
        self._addresses_expire = 0.0

    async def take(self) -> Connection:
        while self._idle:
            connection, timer = self._idle.popitem()
            timer.cancel()
            if connection.is_open:
                return connection
        return await self.connect()

    def give_back(self, connection: Connection) -> None:
        connection.finish()
        if connection.is_open:
            loop = asyncio.get_running_loop()
            self._idle[connection] = loop.call_later(_SECONDS_IDLE, self._drop, connection)

    def close(self) -> None:
        for connection in list(self._idle):
            self._drop(connection)

    def _drop(self, connection: Connection) -> None:
        self._idle.pop(connection).cancel()
        connection.close()

    async def connect(self) -> Connection:
        try:
            async with asyncio.timeout(_SECONDS_TO_CONNECT):
                addresses = await self._look_up()
                sock = await start_connection(addresses, happy_eyeballs_delay=_SECONDS_BEFORE_THE_NEXT_ADDRESS)
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                _, connection = await asyncio.get_running_loop().create_connection(Connection, sock=sock)
                if self._tls:
                    await connection.start_tls(self._tls, self._host.rstrip("."))
        except OSError as fault:
            self._addresses_expire = 0.0  # A server that restarts may come back at another address.
            raise ConnectError from fault
        return connection

    async def _look_up(self) -> Sequence[AddrInfoType]:
        if time.monotonic() >= self._addresses_expire:
            loop = asyncio.get_running_loop()
            self._addresses = await loop.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM)
            self._addresses_expire = time.monotonic() + _SECONDS_TO_KEEP_ADDRESSES
        return self._addresses
