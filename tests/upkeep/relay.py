"""A relay that can fail in front of a server."""

import contextlib
import socket
import threading


class Relay:
    """Passes connections to a port. `mode` is "pass", "refuse", "ignore" or "fail" (HTTP 500)."""

    def __init__(self, target):
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.mode = "pass"
        self.failures_left = None
        """In mode "fail": after so many, it passes again."""
        self.failed = self.bytes_back = 0
        self.flowing = threading.Event()
        """Clear it, and connections stay open but carry nothing, as when a cable is pulled."""
        self.flowing.set()
        self._open = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._open.add(self._listener)
        self.switch("refuse")

    def switch(self, mode):
        """It also breaks the connections that are open."""
        self.mode = mode
        self.flowing.set()
        for each in list(self._open):
            self._close(each)

    def _close(self, connection):
        self._open.discard(connection)
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        connection.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                self._open.add(client)
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        if self.mode == "ignore":
            self.failed += 1
        elif self.mode == "refuse":
            self._close(client)
        elif self.mode == "fail" and self.failed != self.failures_left:
            self.failed += 1
            with contextlib.suppress(OSError):
                client.recv(1 << 16)
                client.sendall(b"HTTP/1.1 500 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                while client.recv(1 << 16):
                    pass
            self._close(client)
        else:
            server = socket.create_connection(("127.0.0.1", self._target))
            self._open.add(server)
            threading.Thread(target=self._copy, args=[client, server, 0], daemon=True).start()
            self._copy(server, client, 1)

    def _copy(self, source, target, counted):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                self.flowing.wait()
                self.bytes_back += counted * len(data)
                target.sendall(data)
        self._close(source)
        self._close(target)
