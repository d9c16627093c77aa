"""1 GiB up in parts and down again through S3, beside MinIO, by rclone and by curl.

rclone runs with its defaults, and hashes all that it moves on the same cores as the server. curl
does little but move bytes, so it shows the servers themselves.
"""

import filecmp
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import servers
from bench.report import Row, compare, in_turns
from bench.servers import BUCKET, Server
from bench.transfers import GIB, SETTLE_SECONDS, random_file, warm_free_memory

_PART = 16 << 20
_AT_ONCE = "4"

Move = Callable[[Server, Path, str], None]


def run(rounds: int, memory: Path) -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory(dir=memory) as scratch,
        servers.strongroom(Path(scratch), workers=2) as rest,
        servers.minio(Path(scratch)) as minio,
    ):
        source = random_file(Path(scratch, "whole"), GIB)
        subprocess.run(["split", "-d", "-b", str(_PART), source, f"{source}."], check=True)
        ours = servers.as_s3(rest)
        frees = {"ours": lambda: rest.delete(f"{BUCKET}/passing")}
        frees["MinIO"] = lambda: minio.delete("passing")
        both = {"ours": ours, "MinIO": minio}
        for client, (up, down) in _CLIENTS.items():
            for server in both.values():
                _check(server, source, up, down)
            works = {
                ("multipart upload", 1.0): {
                    name: partial(_upload, server, source, up, frees[name])
                    for name, server in both.items()
                },
                ("download", 1.3): {
                    name: partial(_timed, down, server, Path(os.devnull), "kept")
                    for name, server in both.items()
                },
            }
            for (work, target), runs in works.items():
                in_turns(runs, 1)
                speeds = in_turns(runs, rounds)
                title = f"S3 {work} of 1 GiB by {client}, tmpfs"
                yield compare(title, speeds["ours"], "MinIO", speeds["MinIO"], target)


def _check(server: Server, source: Path, up: Move, down: Move) -> None:
    up(server, source, "kept")
    down(server, copy := source.with_name("copy"), "kept")
    if not filecmp.cmp(source, copy, shallow=False):
        raise RuntimeError(f"{server.files} gave back other bytes.")
    copy.unlink()


def _upload(server: Server, source: Path, up: Move, free: Callable[[], None]) -> float:
    warm_free_memory(source.with_name("ballast"), GIB)
    speed = _timed(up, server, source, "passing")
    free()
    time.sleep(SETTLE_SECONDS)
    return speed


def _timed(move: Move, server: Server, file: Path, key: str) -> float:
    began = time.perf_counter()
    move(server, file, key)
    return GIB / (time.perf_counter() - began) / 1e6


def _rclone_up(server: Server, file: Path, key: str) -> None:
    command, settings = servers.rclone_for(server)
    copy = ["copyto", "--no-check-dest", str(file), f":s3:{BUCKET}/{key}"]
    subprocess.run([*command, *copy], env=settings, check=True)


def _rclone_down(server: Server, file: Path, key: str) -> None:
    command, settings = servers.rclone_for(server)
    with file.open("wb") as output:
        cat = ["cat", f":s3:{BUCKET}/{key}"]
        subprocess.run([*command, *cat], env=settings, stdout=output, check=True)


def _curl_up(server: Server, file: Path, key: str) -> None:
    """It sends the parts that `split` has made."""
    url, post = f"{server.files}/{key}", [*server.curl, "--data-binary"]
    begun = subprocess.check_output([*post, "", f"{url}?uploads="], text=True)
    [upload] = re.findall("<UploadId>(.*)</UploadId>", begun)
    command = [*server.curl, "--no-progress-meter", "--parallel", "--parallel-max", _AT_ONCE]
    command += ["--parallel-immediate", "--fail-early", "-w", r"%{urlnum} %header{etag}\n"]
    for n in range(GIB // _PART):
        command += ["-T", f"{file}.{n:02}", f"{url}?partNumber={n + 1}&uploadId={upload}"]
    lines = map(str.split, subprocess.check_output(command, text=True).splitlines())
    parts = "".join(
        f"<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>"
        for number, etag in sorted((int(n) + 1, etag) for n, etag in lines)
    )
    listed = f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>"
    subprocess.run([*post, listed, "-o", os.devnull, f"{url}?uploadId={upload}"], check=True)


def _curl_down(server: Server, file: Path, key: str) -> None:
    subprocess.run([*server.curl, "-o", file, f"{server.files}/{key}"], check=True)


_CLIENTS: dict[str, tuple[Move, Move]] = {
    "rclone": (_rclone_up, _rclone_down),
    "curl": (_curl_up, _curl_down),
}
