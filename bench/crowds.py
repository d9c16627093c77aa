"""1,000 slow connections and 64 fast ones, for a minute."""

import asyncio
import os
import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path
from socket import SO_RCVBUF, SOL_SOCKET, socket
from urllib.parse import urlsplit

from bench import load, servers, small
from bench.report import Row, within
from bench.servers import Server

_SLOW = 1000
_SECONDS = 60
_STEP = 16 << 10
"""What a slow connection moves each second."""
_LARGE = os.urandom(8 << 20)
_MOST_MIB = 512


def run(memory: Path) -> Iterator[Row]:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4 * _SLOW), hard))
    with (
        tempfile.TemporaryDirectory(dir=memory) as folder,
        servers.strongroom(Path(folder), workers=2) as server,
    ):
        load.store(server, small.KEPT, small.BODY)
        load.store(server, ["large"], _LARGE)
        failed, requests = asyncio.run(_crowd(server))
        peak = server.peak_mib()
        load.check(server, [f"slow-{n}" for n in range(0, _SLOW, 50)], _LARGE[: _SECONDS * _STEP])
    work = f"{_SLOW:,} slow connections and 64 fast"
    yield Row(f"{work}: errors", f"{failed} in {requests:,}", "", "", "None", not failed)
    yield within(f"{work}: memory", peak, _MOST_MIB, "MiB")


async def _crowd(server: Server) -> tuple[int, int]:
    """Of each kind, half send and half fetch. 16 of the fast fetch 8 MiB, and 16 fetch 4 KiB."""
    body = _LARGE[: 256 << 10]
    fast = [
        (load.gets(server, ["large"]), 16, b""),
        (load.gets(server, small.KEPT), 16, b""),
        (load.puts(server, (f"a-{n}" for n in range(200_000)), small.BODY), 28, small.BODY),
        (load.puts(server, (f"b-{n}" for n in range(20_000)), body), 4, body),
    ]
    slow = [(_fetch if number % 2 else _send)(server, number) for number in range(_SLOW)]
    running = asyncio.gather(*slow, return_exceptions=True)
    loads = await asyncio.gather(
        *(asyncio.to_thread(load.attempt, server, h, count, _SECONDS, b) for h, count, b in fast)
    )
    failed = sum(outcome is not True for outcome in await running)
    return failed + sum(each.failed for each in loads), _SLOW + sum(each.requests for each in loads)


async def _connect(server: Server) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    url, connection = urlsplit(server.files), socket()
    connection.setblocking(False)
    connection.setsockopt(SOL_SOCKET, SO_RCVBUF, 64 << 10)
    await asyncio.get_running_loop().sock_connect(connection, (url.hostname, url.port))
    return await asyncio.open_connection(sock=connection)


async def _send(server: Server, number: int) -> bool:
    reader, writer = await _connect(server)
    body = memoryview(_LARGE)[: _SECONDS * _STEP]
    writer.write(load.head(server, "PUT", f"slow-{number}", f"Content-Length: {len(body)}"))
    for start in range(0, len(body), _STEP):
        writer.write(body[start : start + _STEP])
        await asyncio.sleep(1)
    status = await reader.readline()
    writer.close()
    return b" 201 " in status


async def _fetch(server: Server, _: int) -> bool:
    reader, writer = await _connect(server)
    writer.write(load.head(server, "GET", "large"))
    is_right = b" 200 " in await reader.readuntil(b"\r\n\r\n")
    for start in range(0, _SECONDS * _STEP, _STEP):
        is_right &= await reader.readexactly(_STEP) == _LARGE[start : start + _STEP]
        await asyncio.sleep(1)
    writer.close()
    return is_right
