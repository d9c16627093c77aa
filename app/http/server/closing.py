"""Ends a connection so that the client gets all of its reply, and can tell if it didn't."""

import asyncio
import contextlib
import socket
import struct

_FIRST_LOOK, _LONGEST_BETWEEN_LOOKS = 0.01, 1.0


def is_tls(transport: asyncio.Transport) -> bool:
    return transport.get_extra_info("sslcontext") is not None


def close(transport: asyncio.Transport) -> None:
    """TLS would wait for the peer's close_notify, which an idle client in a pool never sends."""
    connection = transport.get_extra_info("socket") if is_tls(transport) else None
    transport.close()
    if connection is not None and not transport.get_write_buffer_size():
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RD)


def close_in_stages(transport: asyncio.Transport) -> None:
    """Stop writing, and leave it to the client to close (RFC 9112, section 9.6).

    A socket that is closed with unread data is reset, and the reset overtakes the reply. TLS's own
    shutdown discards what comes, as the caller must otherwise do.
    """
    if is_tls(transport):
        transport.close()
    elif not transport.is_closing():
        transport.write_eof()


def reset(transport: asyncio.Transport) -> None:
    """For a broken reply whose only framing is the end of the connection."""
    if not transport.is_closing():
        with contextlib.suppress(OSError):
            no_linger = struct.pack("ii", 1, 0)
            transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, no_linger
            )
        transport.abort()


def abort_once_reset(transport: asyncio.Transport, wait: float = _FIRST_LOOK) -> None:
    """After the end of its input, the loop no longer watches a socket."""

    def look() -> None:
        if transport.is_closing():
            return
        if transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            transport.abort()
        else:
            abort_once_reset(transport, min(2 * wait, _LONGEST_BETWEEN_LOOKS))

    asyncio.get_running_loop().call_later(wait, look)
