"""Starts Strongroom and its peers on loopback, each encrypting, and says how to talk to them."""

import base64
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from app.maintenance.startup import open_store
from app.runtime.settings import Settings
from bench import signing
from bench.report import MissingPeerError
from tests import crowd

_PEERS = Path(__file__).parent.parent / "build" / "peers"
_PACKAGES = {"minio": "minio-server", "rclone": "rclone"}
ACCOUNT = BUCKET = "bench"
CURL = ("curl", "--fail", "--silent", "--show-error", "--noproxy", "*")


@dataclass(frozen=True)
class Server:
    pid: int
    files: str
    """The URL that a file's name is put after."""
    curl: tuple[str, ...]
    credentials: Callable[[str, str], list[str]]
    """The header lines for a method and a URL's path."""
    free_space: tuple[str, ...] = ()
    """URLs to DELETE too, where deleting a file is not enough."""
    put_query: str = ""
    """What the server's own clients add to the URL of an upload."""
    s3_key: tuple[str, str] = ("", "")

    @property
    def root(self) -> str:
        return f"http://{urlsplit(self.files).netloc}"

    def delete(self, *names: str) -> None:
        urls = [*(f"{self.files}/{name}" for name in names), *self.free_space]
        subprocess.run([*self.curl, "-X", "DELETE", *urls], check=True)

    def cpu_seconds(self) -> float:
        """Of all its processes, in the kernel and out of it."""
        fields = [_proc(pid, "stat").rpartition(")")[2].split() for pid in self._family()]
        return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        """The sum of its processes' own peaks, which counts shared pages in each."""
        peaks = (re.findall(r"VmHWM:\s*(\d+)", _proc(pid, "status")) for pid in self._family())
        return sum(int(peak) for found in peaks for peak in found) / 1024

    def _family(self) -> list[int]:
        return [self.pid, *map(int, _proc(self.pid, f"task/{self.pid}/children").split())]


def _proc(pid: int, name: str) -> str:
    return Path(f"/proc/{pid}/{name}").read_text()


@contextmanager
def all_three(folder: Path) -> Iterator[dict[str, Server]]:
    with ExitStack() as stack:
        yield {
            "ours": stack.enter_context(strongroom(folder, workers=2)),
            "MinIO": stack.enter_context(minio(folder)),
            "rclone": stack.enter_context(rclone(folder)),
        }


@contextmanager
def strongroom(folder: Path, token: str | None = None, workers: int = 1) -> Iterator[Server]:
    """Without a token from `set_up`, this sets up a new store first."""
    token, port = token or set_up(folder), _free_port()
    root = f"http://127.0.0.1:{port}"
    command = _command(folder, "serve", "--port", str(port), "--workers", str(workers))
    with _serving(command, {}, f"{root}/readyz") as pid:
        curl, lines = (*CURL, "--oauth2-bearer", token), [f"Authorization: Bearer {token}"]
        trash, query = (f"{root}/api/v1/trash",), "?modified_at=2026-01-31T18%3A00%3A00Z"
        yield Server(pid, f"{root}/api/v1/files", curl, lambda *_: lines, trash, query)


def set_up(folder: Path, account: str = ACCOUNT, *, is_admin: bool = False) -> str:
    """Add an account with a quota, to a new store if there is none, and give its token."""
    add = _command(folder, "user", "add", account, "--password-stdin", "--quota", "1TiB")
    add += ["--admin"] * is_admin
    subprocess.run(add, input=secrets.token_hex(), text=True, check=True, capture_output=True)
    return subprocess.check_output(_command(folder, "token", "create", account), text=True).strip()


def _command(folder: Path, *arguments: str) -> list[str]:
    store = ["--data", str(folder / "data"), "--master-key-file", str(folder / "master.key")]
    return [sys.executable, "-m", "app", *arguments, *store]


@contextmanager
def minio(folder: Path) -> Iterator[Server]:
    address, password = f"127.0.0.1:{_free_port()}", secrets.token_hex(16)
    settings = {
        "MINIO_ROOT_USER": ACCOUNT,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_KMS_SECRET_KEY": f"bench:{base64.b64encode(os.urandom(32)).decode()}",
        "MINIO_KMS_AUTO_ENCRYPTION": "on",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "HOME": str(folder),
    }
    command = [peer("minio"), "server", "--address", address, str(folder / "minio")]
    with _serving(command, settings, f"http://{address}/minio/health/cluster") as pid:
        server = _new_bucket(pid, address, ACCOUNT, password)
        probe = ["-i", "-X", "PUT", "-d", "x", f"{server.files}/probe"]
        head = subprocess.check_output([*server.curl, *probe])
        if b"x-amz-server-side-encryption" not in head.lower():
            raise RuntimeError("MinIO is not encrypting.")
        yield server


def as_s3(rest: Server) -> Server:
    """Our own server, through a new S3 key."""
    url = rest.files.replace("/files", "/s3-keys")
    key = json.loads(subprocess.check_output([*rest.curl, "-X", "POST", url]))
    return _new_bucket(rest.pid, urlsplit(url).netloc, key["access_key"], key["secret_key"])


def as_drive(rest: Server) -> Server:
    """Our own server, through WebDAV."""
    return replace(rest, files=f"{rest.root}/dav", put_query="")


def rclone_for(server: Server) -> tuple[list[str], dict[str, str]]:
    """The command and its environment, in which `:s3:` is this S3 server."""
    options = dict(zip(("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"), server.s3_key, strict=True))
    options |= {"PROVIDER": "Other", "ENDPOINT": server.root}
    settings = {f"RCLONE_S3_{name}": value for name, value in options.items()}
    return [peer("rclone"), "--quiet", "--config", os.devnull], settings


def _new_bucket(pid: int, address: str, access_key: str, secret: str) -> Server:
    signed = ("--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"{access_key}:{secret}")
    curl = (*CURL, *signed, "-H", "x-amz-content-sha256:UNSIGNED-PAYLOAD")
    bucket = f"http://{address}/{BUCKET}"
    subprocess.run([*curl, "-X", "PUT", bucket], check=True)
    sign = partial(signing.headers, access_key, secret, address)
    return Server(pid, bucket, curl, sign, s3_key=(access_key, secret))


@contextmanager
def rclone(folder: Path) -> Iterator[Server]:
    """WebDAV over a crypt remote. It syncs nothing, and has no accounts, quotas or versions."""
    program, address = peer("rclone"), f"127.0.0.1:{_free_port()}"
    (folder / "rclone").mkdir()
    password = subprocess.check_output([program, "obscure", secrets.token_hex()], text=True)
    settings = {
        "RCLONE_CONFIG": os.devnull,
        "RCLONE_CRYPT_REMOTE": str(folder / "rclone"),
        "RCLONE_CRYPT_PASSWORD": password.strip(),
        "HOME": str(folder),
    }
    command = [program, "serve", "webdav", ":crypt:", "--addr", address]
    with _serving(command, settings, f"http://{address}/") as pid:
        yield Server(pid, f"http://{address}", CURL, lambda *_: [])


def peer(name: str) -> str:
    path = f"{os.environ['PATH']}:{_PEERS / 'bin'}"
    if not shutil.which(name, path=path) and shutil.which("micromamba"):
        fetch = ["micromamba", "create", "-qy", "-p", str(_PEERS), "-c", "conda-forge"]
        subprocess.run([*fetch, *_PACKAGES.values()], check=True)
    if found := shutil.which(name, path=path):
        return found
    raise MissingPeerError(f"Put {name} on the PATH, or micromamba, which will fetch it.")


@contextmanager
def _serving(command: Sequence[str], settings: Mapping[str, str], health: str) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | settings, stdout=quiet, stderr=quiet) as server:
        try:
            deadline = time.monotonic() + 60
            while subprocess.run([*CURL, health], stdout=quiet, stderr=quiet).returncode:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{' '.join(command)} did not start.")
                time.sleep(0.05)
            yield server.pid
        finally:
            server.terminate()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def add_files(folder: Path, paths: Iterable[str]) -> None:
    """To the store that `set_up` has made, far faster than uploads would."""
    with open_store(Settings(data=folder / "data", master_key_file=folder / "master.key")) as store:
        crowd.add(store, ACCOUNT, paths)
