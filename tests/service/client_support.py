"""The client run in this process, a relay that can break its connections, and a made-up server."""

import contextlib
import json
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest

from app.cli.main import main
from app.client import download, tus, upload

MIB = 1 << 20
ROOT = Path(__file__).parent.parent.parent


class Result(NamedTuple):
    code: int
    out: bytes
    err: str

    @property
    def lines(self):
        return self.out.decode().splitlines()

    @property
    def json(self):
        return json.loads(self.out)

    def statuses(self, key="path"):
        return {each[key]: each["status"] for each in self.json}


@pytest.fixture(name="bare")
def bare_command(tmp_path, monkeypatch, capfdbinary):
    """Runs `strongroom` in an empty folder, with no server or token. Files over 1 MiB are large."""
    for name in [name for name in os.environ if name.startswith("STRONGROOM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(upload, "SMALL", MIB)
    monkeypatch.setattr(download, "SMALL", MIB)
    monkeypatch.setattr(tus, "PIECE", 2 * MIB)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it.

    def run(*arguments, stdin=b"", code=0):
        (tmp_path / "stdin").write_bytes(stdin)
        capfdbinary.readouterr()
        with (tmp_path / "stdin").open() as source, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", source)
            patch.setattr(sys, "argv", ["strongroom", *map(str, arguments)])
            with pytest.raises(SystemExit) as ended:
                main()
        out, err = capfdbinary.readouterr()
        assert ended.value.code == code, err.decode()
        return Result(code, out, err.decode())

    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))  # For commands that are started from there.
    return run


@pytest.fixture(name="run")
def signed_in_command(bare, api, shared_site, monkeypatch):
    """The same, as the account that `api` has."""
    monkeypatch.setenv("STRONGROOM_URL", shared_site.url)
    monkeypatch.setenv("STRONGROOM_TOKEN", api.token)
    return bare


@pytest.fixture(name="relay")
def relay_to_shared_site(run, shared_site, monkeypatch):
    with contextlib.closing(Relay(shared_site.port)) as relay:
        monkeypatch.setenv("STRONGROOM_URL", relay.url)
        yield relay


def write_tree(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def read_tree(folder="."):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


class Relay:
    """Counts the bytes that pass "up" and "down", and acts when a count is reached."""

    def __init__(self, port):
        self.passed = {"up": 0, "down": 0}
        self._port = port
        self._plans = {"up": [], "down": []}
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, way, after, first=lambda: None):
        self._plans[way].append((self.passed[way] + after, first))

    @property
    def is_spent(self):
        return not any(self._plans.values())

    def close(self):
        _shut(self._listener)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._connect, args=(client,), daemon=True).start()

    def _connect(self, client):
        with client, contextlib.suppress(OSError), socket.socket() as server:
            server.connect(("127.0.0.1", self._port))
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            down = threading.Thread(target=self._pump, args=("down", server, client), daemon=True)
            down.start()
            self._pump("up", client, server)
            down.join()

    def _pump(self, way, source, sink):
        plans = self._plans[way]
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.passed[way] += len(data)
                if plans and self.passed[way] >= plans[0][0]:
                    plans.pop(0)[1]()
                    break
                sink.sendall(data)
        _shut(source)
        _shut(sink)


def _shut(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def listing(items):
    """A folder's only page, for a made-up server."""
    return {"id": "1", "items": items, "next_cursor": None}


@contextlib.contextmanager
def made_up_server(answer):
    """`answer(method, path)` gives a status, headers and body. Yields the URL and the requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            requests.append(self.path)
            self.rfile.read(int(self.headers.get("content-length", 0)))
            status, headers, body = answer(self.command, self.path.partition("?")[0])
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        do_GET = do_PUT = do_POST = do_DELETE = respond  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
