"""WebDAV: large files beside the REST API, a large folder beside rclone, and an idle sync."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from bench import load, servers, transfers
from bench.report import MissingPeerError, Row, compare, in_turns
from bench.servers import Server
from tests import crowd

_LISTED = 10_000
_SYNCED = 100_000
_FOLDERS = 100


def run(rounds: int, memory: Path) -> Iterator[Row]:
    for part in (_large_files, _listing, _idle_sync):
        with tempfile.TemporaryDirectory(dir=memory) as scratch:
            yield from part(rounds, Path(scratch))


def _large_files(rounds: int, folder: Path) -> Iterator[Row]:
    source = transfers.random_file(folder / "whole", transfers.GIB)
    with servers.strongroom(folder, workers=2) as rest:
        both = {"WebDAV": servers.as_drive(rest), "REST": rest}
        for method, results in transfers.measure(both, source, rounds):
            ours, theirs = ([each.megabytes for each in results[name]] for name in both)
            yield compare(f"WebDAV {method} 1 GiB, tmpfs", ours, "REST", theirs, 0.9)


def _listing(rounds: int, folder: Path) -> Iterator[Row]:
    """Each of our turns follows a change to the folder, so that no sorted list is kept."""
    token, paths = servers.set_up(folder), crowd.numbered("one", _LISTED)
    servers.add_files(folder, paths)
    with servers.strongroom(folder, token) as rest, servers.rclone(folder) as peer:
        ours = servers.as_drive(rest)
        subprocess.run(
            [*peer.curl, "-o", os.devnull, "-X", "MKCOL", f"{peer.files}/one"], check=True
        )
        for start in range(0, _LISTED, 1000):
            load.store(peer, paths[start : start + 1000], b"x")

        def after_a_change() -> float:
            load.store(ours, paths[:1], b"x")
            return _propfind(ours)

        runs: dict[str, Callable[[], float]] = {
            "ours": after_a_change,
            "rclone": partial(_propfind, peer),
        }
        in_turns(runs, 1)
        rates = in_turns(runs, rounds)
        work = f"PROPFIND of {_LISTED:,} files"
        yield compare(work, rates["ours"], "rclone", rates["rclone"], 1, "items a second")


def _propfind(server: Server) -> float:
    asked = ["-X", "PROPFIND", "-H", "Depth: 1", "-w", r"\n%{time_total}", f"{server.files}/one/"]
    body, _, seconds = subprocess.check_output([*server.curl, *asked]).rpartition(b"\n")
    if (count := body.lower().count(b"</d:response>")) != _LISTED + 1:
        raise RuntimeError(f"{server.files} listed {count} items.")
    return _LISTED / float(seconds)


def _idle_sync(_: int, folder: Path) -> Iterator[Row]:
    """The local files are made beforehand, so that the first sync has only to note them."""
    if not shutil.which("nextcloudcmd"):
        raise MissingPeerError("Install nextcloudcmd (on Debian, nextcloud-desktop-cmd).")
    token, local = servers.set_up(folder, is_admin=True), folder / "synced"
    servers.add_files(folder, paths := crowd.numbered("many", _SYNCED, _FOLDERS))
    with servers.strongroom(folder, token) as server:
        api = server.files.removesuffix("/files")
        for parent in {str(Path(path).parent) for path in paths}:
            (local / parent).mkdir(parents=True)
            for item in _get(server, f"{api}/folders/{parent}")["items"]:
                (file := local / parent / item["name"]).write_bytes(
                    crowd.content(f"{parent}/{item['name']}")
                )
                moment = int(datetime.fromisoformat(item["modified_at"]).timestamp())
                os.utime(file, (moment, moment))
        account = "-u", servers.ACCOUNT, "-p", token
        command = [
            "nextcloudcmd",
            "-s",
            "--non-interactive",
            *account,
            str(local),
            api.removesuffix("/api/v1"),
        ]
        sync = partial(
            subprocess.run,
            command,
            env={**os.environ, "HOME": str(folder)},
            check=True,
            capture_output=True,
        )
        sync()
        before, cpu = _drive_requests(server), server.cpu_seconds()
        sync()
        cpu, count = server.cpu_seconds() - cpu, _drive_requests(server) - before
    ours = f"{count} request{'s' * (count != 1)}, {cpu:.2f} s of the server's CPU"
    yield Row(f"Sync of {_SYNCED:,} unchanged files", ours, "", "", "1 request", count == 1)


def _drive_requests(server: Server) -> int:
    time.sleep(2)  # Workers publish their counts now and then.
    url = server.files.replace("/api/v1/files", "/metrics")
    lines = subprocess.check_output([*server.curl, url], text=True).splitlines()
    ours = (line for line in lines if "requests_total{" in line and "/remote.php/" in line)
    return round(sum(float(line.rpartition(" ")[2]) for line in ours))


def _get(server: Server, url: str) -> dict[str, list[dict[str, str]]]:
    found: dict[str, list[dict[str, str]]] = json.loads(
        subprocess.check_output([*server.curl, url])
    )
    return found
