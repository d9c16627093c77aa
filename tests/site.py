"""A real `strongroom serve` on loopback, with its own data, key, log and temporary folder."""

import functools
import itertools
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import quote

import httpx
from argon2 import PasswordHasher

from app.accounts import credentials, records
from app.maintenance.startup import open_store
from app.runtime.settings import Settings
from app.store import backends
from app.vault.objects import exists
from app.vault.vault import blob_key, manifest_key
from tests import forking, parts
from tests.authority import Authority
from tests.support import eventually

PASSWORD = "correct horse battery"
_COMMAND = [sys.executable, "-m", "app"]
_TLS = httpx.create_ssl_context(trust_env=False)  # Else each client loads the roots anew.
_numbers = itertools.count()


@functools.cache
def _password_hash():
    """At the least costs, since nearly every test of a page signs in."""
    return PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)


class Client(httpx.Client):
    name = token = None

    def put_file(self, path, content=b"x", **more):
        return self.put(f"files/{quote(path)}", content=content, **more)

    def get_file(self, path, **more):
        return self.get(f"files/{quote(path)}", **more)

    def store(self, path, content=b"x", **params):
        return self.put_file(path, content, params=params).raise_for_status().json()

    def fetch(self, path, **params):
        return self.get_file(path, params=params).raise_for_status().content

    def names(self, folder=""):
        items = self.get(f"folders/{quote(folder)}").raise_for_status().json()["items"]
        return [item["name"] for item in items]

    def move(self, source, target, **more):
        return self.post("move", json={"from": source, "to": target, **more})

    def used(self):
        return self.get("account").raise_for_status().json()["used"]

    def raw(self, line, *headers, body=b""):
        """Send a request just as it is written, and give the open connection."""
        connection = RawConnection((self.base_url.host, self.base_url.port))
        method, target = line.split(" ")
        lines = [f"{method} {self.base_url.path}{target} HTTP/1.1", "Host: localhost", *headers]
        lines.append(f"Authorization: Bearer {self.token}")
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
        return connection


class RawConnection(socket.socket):
    def __init__(self, address):
        super().__init__()
        self.settimeout(30)
        self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        self.connect(address)
        self.headers = {}

    def status(self):
        """Read the head of the next reply."""
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            byte = self.recv(1)
            assert byte, "the server closed the connection"
            head += byte
        first, *lines = head.decode().strip().split("\r\n")
        self.headers = dict(line.split(": ", 1) for line in lines)
        return int(first.split()[1])

    def body(self):
        body, size = bytearray(), int(self.headers["content-length"])
        while len(body) < size and (piece := self.recv(min(size - len(body), 1 << 20))):
            body += piece
        return bytes(body)


def problem(reply):
    """Check that the reply is a problem document, and give its status and code."""
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    document = reply.json()
    assert document["status"] == reply.status_code
    assert document["title"]
    assert document["detail"]
    return reply.status_code, document["code"]


class Site:
    shared_backends = False

    def __init__(self, folder, **settings):
        """`settings` go for all its servers and commands."""
        if self.shared_backends:
            settings = parts.postgres().settings() | parts.s3().settings() | settings
        self.settings = settings
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.data = folder / "data"
        self.key = folder / "keys" / "master.key"
        self.temp = folder / "temp"
        self.temp.mkdir()
        self.log = folder / "server.log"
        self.launcher = _COMMAND
        self.process = self.url = None
        self.port = 0
        self.trust = _TLS

    def serve_tls(self):
        """Have its servers speak HTTPS, and its clients trust them. Gives the authority."""
        authority = Authority(self.folder / "tls")
        self.settings |= {"tls_cert": authority.cert, "tls_key": authority.key}
        self.trust = authority.trust
        return authority

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def environment(self, **settings):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("STRONGROOM_")}
        settings = self._settings() | settings
        ours = {f"STRONGROOM_{name.upper()}": str(value) for name, value in settings.items()}
        return inherited | ours | {"TMPDIR": str(self.temp)}

    def _settings(self):
        return {"data": self.data, "master_key_file": self.key, **self.settings}

    def run(self, *arguments, stdin="", **settings):
        with TemporaryFile("w+") as given, TemporaryFile("w+") as out, TemporaryFile("w+") as err:
            given.write(stdin)
            given.seek(0)
            process = self.spawn(arguments, given, out, err, **settings)
            try:
                code = process.wait(120)
            finally:
                process.kill()
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(arguments, code, out.read(), err.read())

    def succeed(self, *arguments, **settings):
        result = self.run(*arguments, **settings)
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    def spawn(self, arguments, stdin, stdout, stderr, *, die_at=None, **settings):
        """Workers are started by name, so a server that has any can't be a mere fork."""
        words, environment = list(map(str, arguments)), self.environment(**settings)
        if self.launcher == _COMMAND and "--workers" not in words and "workers" not in settings:
            return forking.Forked(words, environment, [stdin, stdout, stderr], die_at)
        command = [*self.launcher, *words]
        return subprocess.Popen(command, env=environment, stdin=stdin, stdout=stdout, stderr=stderr)

    def start(self, *arguments, **settings):
        before = len(self.output())
        with self.log.open("ab") as log, Path(os.devnull).open() as nothing:
            command = ["serve", "--port", self.port, *arguments]
            self.process = self.spawn(command, nothing, log, log, **settings)

        def announced():
            assert self.process.poll() is None, self.output()
            return re.search(r"is serving .* at (\S+)/\n", self.output()[before:])

        address = eventually(announced)[1]
        self.port = self.port or httpx.URL(address).port
        self.url = f"{'https' if 'tls_cert' in self.settings else 'http'}://127.0.0.1:{self.port}"
        httpx.get(
            f"{self.url}/readyz", timeout=60, trust_env=False, verify=self.trust
        ).raise_for_status()
        return self

    def stop(self, *, kill=False):
        if self.process is not None:
            self.process.kill() if kill else self.process.terminate()
            self.process.wait(60)
            self.process = None

    def output(self):
        return self.log.read_text() if self.log.exists() else ""

    def setup_link(self):
        return re.findall(r"\S+/setup\?token=\S+", self.output())[-1]

    def open_store(self):
        return open_store(Settings(**self._settings()))

    def client(self, token=None, **more):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = Client(
            base_url=f"{self.url}/api/v1/",
            headers=headers,
            timeout=60,
            trust_env=False,
            **({"verify": self.trust} | more),
        )
        client.token = token
        return client

    def new_client(self, *, quota=None, admin=False):
        """Add an account directly, which saves starting two commands."""
        name = f"user{next(_numbers):04}"  # No name is the start of another.

        def add(db):
            account = records.create(
                db, store.vault.ring, name, _password_hash(), is_admin=admin, quota=quota
            )
            return credentials.issue(db, store.vault.ring, account.id, "token")[1]

        with self.open_store() as store:
            client = self.client(store.catalogue.write_now(add))
        client.name = name
        return client

    @property
    def object_store(self):
        return backends.objects(Settings(**self._settings()))

    def objects(self, *kinds):
        store = self.object_store
        keys = [key for kind in kinds or ("manifests", "blobs", "tmp") for key in store.keys(kind)]
        found = {self._object(store, key) for key in keys}
        return found | self._spooled() if "tmp" in (kinds or ["tmp"]) else found

    def _spooled(self):
        """A bucket's drafts are nameless files that the server holds open."""
        found = set()
        if "store_url" in self.settings and self.process is not None:
            for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
                with suppress(FileNotFoundError):
                    if str(target := link.readlink()).startswith(f"{self.data}/#"):
                        found.add(target)
        return found

    def manifest_of(self, stored):
        return self._object(self.object_store, manifest_key(version_id(stored)))

    def blob_of(self, stored):
        store, folder = self.object_store, blob_key(version_id(stored), b"").rstrip("/")
        [key] = store.keys(folder)
        return self._object(store, key)

    def _object(self, store, key):
        return InBucket(key, store) if "store_url" in self.settings else self.data / "store" / key


@dataclass(frozen=True)
class InBucket:
    """As much of a `Path` as tests use on an object."""

    key: str
    store: object = field(compare=False)

    def exists(self):
        return exists(self.store, self.key)

    def read_bytes(self):
        return self.store.get(self.key)

    def write_bytes(self, data):
        self.store.put(self.key, bytes(data))

    def replace(self, target):
        target.write_bytes(self.read_bytes())
        self.unlink()

    def unlink(self):
        self.store.delete(self.key)


def version_id(stored):
    return bytes.fromhex(stored["etag"].strip('"'))


def flip_byte(stored, offset):
    data = bytearray(stored.read_bytes())
    data[offset] ^= 1
    stored.write_bytes(data)
