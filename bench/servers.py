"""Starts Strongroom and MinIO on loopback, each encrypting, and says how curl talks to them."""

import base64
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.report import MissingPeerError

_PEERS = Path(__file__).parent.parent / "build" / "peers"
ACCOUNT = "bench"
CURL = ("curl", "--fail", "--silent", "--show-error", "--noproxy", "*")


@dataclass(frozen=True)
class Server:
    pid: int
    files: str
    """The URL that a file's name is put after."""
    curl: tuple[str, ...]
    free_space: tuple[str, ...] = ()
    """URLs to DELETE too, where deleting a file is not enough."""

    def delete(self, name: str) -> None:
        for url in (f"{self.files}/{name}", *self.free_space):
            subprocess.run([*self.curl, "-X", "DELETE", url], check=True)


@contextmanager
def strongroom(folder: Path, token: str | None = None) -> Iterator[Server]:
    """Without a token from `set_up`, this sets up a new store first."""
    curl = (*CURL, "--oauth2-bearer", token or set_up(folder))
    port = _free_port()
    root = f"http://127.0.0.1:{port}"
    with _serving(_command(folder, "serve", "--port", str(port)), {}, f"{root}/readyz") as pid:
        yield Server(pid, f"{root}/api/v1/files", curl, (f"{root}/api/v1/trash",))


def set_up(folder: Path) -> str:
    """Make a store with one account, and give its token."""
    add = _command(folder, "user", "add", ACCOUNT, "--password-stdin")
    subprocess.run(add, input=secrets.token_hex(), text=True, check=True, capture_output=True)
    return subprocess.check_output(_command(folder, "token", "create", ACCOUNT), text=True).strip()


def _command(folder: Path, *arguments: str) -> list[str]:
    store = ["--data", str(folder / "data"), "--master-key-file", str(folder / "master.key")]
    return [sys.executable, "-m", "app", *arguments, *store]


@contextmanager
def minio(folder: Path) -> Iterator[Server]:
    address, password = f"127.0.0.1:{_free_port()}", secrets.token_hex(16)
    settings = {
        "MINIO_ROOT_USER": "bench",
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_KMS_SECRET_KEY": f"bench:{base64.b64encode(os.urandom(32)).decode()}",
        "MINIO_KMS_AUTO_ENCRYPTION": "on",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "HOME": str(folder),
    }
    command = [_minio_program(), "server", "--address", address, str(folder / "minio")]
    with _serving(command, settings, f"http://{address}/minio/health/cluster") as pid:
        signing = ("--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"bench:{password}")
        curl = (*CURL, *signing, "-H", "x-amz-content-sha256:UNSIGNED-PAYLOAD")
        bucket = f"http://{address}/bench"
        subprocess.run([*curl, "-X", "PUT", bucket], check=True)
        head = subprocess.check_output([*curl, "-i", "-X", "PUT", "-d", "x", f"{bucket}/probe"])
        if b"x-amz-server-side-encryption" not in head.lower():
            raise RuntimeError("MinIO is not encrypting.")
        yield Server(pid, bucket, curl)


def _minio_program() -> str:
    path = f"{os.environ['PATH']}:{_PEERS / 'bin'}"
    if not shutil.which("minio", path=path) and shutil.which("micromamba"):
        fetch = ["micromamba", "create", "-qy", "-p", str(_PEERS), "-c", "conda-forge"]
        subprocess.run([*fetch, "minio-server"], check=True)
    if found := shutil.which("minio", path=path):
        return found
    raise MissingPeerError("Put minio on the PATH, or micromamba, which will fetch it.")


@contextmanager
def _serving(command: Sequence[str], settings: Mapping[str, str], health: str) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | settings, stdout=quiet, stderr=quiet) as server:
        try:
            deadline = time.monotonic() + 60
            while subprocess.run([*CURL, health], stdout=quiet, stderr=quiet).returncode:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{' '.join(command)} did not start.")
                time.sleep(0.1)
            yield server.pid
        finally:
            server.terminate()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
