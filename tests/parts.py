"""Real PostgreSQL, S3 and Vault servers on loopback."""

import contextlib
import functools
import itertools
import json
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import httpx
import psycopg

from app.runtime.settings import Settings
from app.store import backends
from tests.support import eventually, program

_running = contextlib.ExitStack()
_numbers = itertools.count()
stop_all = _running.close
_NO_SWEEP = {"Seaweed-X-Amz-Allow-Empty-Folders": "true"}
"""SeaweedFS's sweep of empty folders can delete an object: see docs/operating/compose.md."""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def _folder():
    folder = Path(tempfile.mkdtemp(prefix="strongroom-part-"))
    _running.callback(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _start(command, folder, is_up, stop=signal.SIGKILL, **more):
    log = folder / "log"
    with log.open("wb") as output:
        command = [str(word) for word in command]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, **more)
    _running.callback(process.wait)
    _running.callback(process.send_signal, stop)

    def answers():
        assert process.poll() is None, log.read_text()
        with contextlib.suppress(httpx.HTTPError, psycopg.OperationalError):
            return is_up()

    eventually(answers, 120)


def _unprivileged(folder):
    """PostgreSQL and PgBouncer refuse to run as root."""
    if os.geteuid():
        return {}
    os.chown(folder, user := pwd.getpwnam("nobody").pw_uid, -1)
    return {"user": user}


class Postgres:
    def __init__(self, standby_of=None, *, syncs=False):
        folder, [self.port], self.password = _folder(), free_ports(1), secrets.token_hex(8)
        (folder / "password").write_text(self.password)
        as_user = _unprivileged(folder)
        initdb = Path(program("initdb")).resolve()
        options = ["-U", "tests", "--pwfile=password", "-A", "password", "-E", "UTF8", "--locale=C"]
        command = [initdb, "--no-sync", *options, "data"]
        if standby_of is not None:
            self.password, source = standby_of.password, standby_of.url("postgres")
            command = [initdb.with_name("pg_basebackup"), "-NRcfast", "-Ddata", "-d", source]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, **as_user)
        command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", ""]
        command += ["-p", self.port, "-N", 200, f"--fsync={syncs}"]
        _start(command, folder, lambda: self.run("SELECT 1"), signal.SIGQUIT, **as_user)

    def url(self, database):
        return f"postgresql://tests:{self.password}@127.0.0.1:{self.port}/{database}"

    def run(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            return connection.execute(statement)

    def settings(self):
        """For a new, empty database."""
        name = f"catalogue{next(_numbers)}"
        self.run(f"CREATE DATABASE {name}")
        return {"database_url": self.url(name)}


def pooler(mode):
    """Starts PgBouncer before `postgres()`, and gives its port."""
    folder, [port], server = _folder(), free_ports(1), postgres()
    (folder / "users").write_text(f'"tests" "{server.password}"\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\npool_mode = {mode}\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_file = users\n"
    )
    url = server.url("postgres").replace(f":{server.port}/", f":{port}/")
    command = [program("pgbouncer"), "pgbouncer.ini"]
    _start(command, folder, lambda: psycopg.connect(url).close() is None, **_unprivileged(folder))
    return port


class S3:
    """SeaweedFS."""

    def __init__(self):
        folder, ports, self.secret = _folder(), iter(free_ports(8)), secrets.token_hex(8)
        keys = [{"accessKey": "tests", "secretKey": self.secret}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Read", "Write", "List"]}
        keys = [{"accessKey": "admin", "secretKey": self.secret}]
        admin = {"name": "admin", "credentials": keys, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity, admin]}))
        command = [program("weed"), "server", "-s3", "-s3.config=s3.json", f"-dir={folder}"]
        command += ["-ip=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
        command += ["-master.raftHashicorp"]  # Its leader is chosen many seconds sooner.
        command += ["-volume.max=512"]  # Each bucket takes seven.
        command += ["-volume.minFreeSpace=0", "-master.volumeSizeLimitMB=1024"]
        command += [f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")]
        port = {}
        for part in ("master", "volume", "filer", "s3"):
            port[part] = next(ports)
            command += [f"-{part}.port={port[part]}", f"-{part}.port.grpc={next(ports)}"]
        self.port, self._filer = port["s3"], port["filer"]

        def is_up():
            with httpx.Client(trust_env=False, timeout=60) as http:
                http.get(f"http://127.0.0.1:{self.port}/healthz").raise_for_status()
                bucket = f"http://127.0.0.1:{port['filer']}/buckets/tests"
                http.put(f"{bucket}/first", content=b"x").raise_for_status()
                return http.put(f"{bucket}?tagging", headers=_NO_SWEEP).is_success

        _start(command, folder, is_up, env=os.environ | {"HOME": str(folder)})
        settings = Settings(**self.settings(), backend_timeout=120)
        backends.objects(settings).put("first", bytes(10_000))  # It takes seconds.

    @functools.cached_property
    def admin(self):
        from minio import Minio

        return Minio(f"127.0.0.1:{self.port}", "admin", self.secret, secure=False)

    def new_bucket(self, **options):
        self.admin.make_bucket(name := f"bucket{next(_numbers)}", **options)
        tagging = f"http://127.0.0.1:{self._filer}/buckets/{name}?tagging"
        httpx.put(tagging, headers=_NO_SWEEP, trust_env=False).raise_for_status()
        return name

    def settings(self, bucket="tests"):
        """For a new, empty prefix."""
        return {
            "store_url": f"s3://{bucket}/store{next(_numbers)}",
            "s3_endpoint": f"http://127.0.0.1:{self.port}",
            "s3_access_key": "tests",
            "s3_secret_key": self.secret,
        }


class Vault:
    def __init__(self):
        folder, [port], self.token = _folder(), free_ports(1), secrets.token_hex(8)
        self.url = f"http://127.0.0.1:{port}"
        command = [program("vault"), "server", "-dev", "-dev-no-store-token"]
        command += [f"-dev-listen-address=127.0.0.1:{port}", f"-dev-root-token-id={self.token}"]
        mount = functools.partial(self.post, "sys/mounts/transit", type="transit")
        _start(command, folder, mount, env=os.environ | {"HOME": str(folder)})

    def post(self, path, **body):
        headers = {"X-Vault-Token": self.token}
        reply = httpx.post(f"{self.url}/v1/{path}", json=body, headers=headers, trust_env=False)
        return reply.raise_for_status()

    def settings(self):
        """For a new key."""
        name = f"key{next(_numbers)}"
        self.post(f"transit/keys/{name}")
        return {"vault_url": self.url, "vault_token": self.token, "vault_key": f"transit/{name}"}


postgres, s3, vault = (functools.cache(part) for part in (Postgres, S3, Vault))
