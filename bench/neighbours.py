"""How long one account's small uploads take while another works on 100,000 files."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import httpx

from bench import servers, small
from bench.report import Row, within

_FILES, _A_FORM = 100_000, 1000
_EVERY_SECONDS = 0.02
_MOST_AT_ONCE = 16
_MOST_P99_MS = 100


def run(disk: Path, workers: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=disk) as scratch, ProcessPoolExecutor(1) as pool:
        busy, quiet = servers.set_up(Path(scratch)), servers.set_up(Path(scratch), "neighbour")
        with servers.strongroom(Path(scratch), busy, workers) as server:
            root = server.files.removesuffix("files")
            for name, job in _JOBS.items():
                began = time.perf_counter()
                waits = _put_during(pool.submit(_do, job, root, busy), root, quiet, name)
                seconds, p99 = (
                    time.perf_counter() - began,
                    statistics.quantiles(waits, n=100)[98],
                )
                work = (
                    f"PUT 4 KiB while {_FILES:,} files are {name} ({seconds:.0f} s), "
                    f"{workers} worker{'s' * (workers > 1)}, 99th percentile"
                )
                yield within(work, p99, _MOST_P99_MS, "ms", waits)


def _put_during(job: Future[None], root: str, token: str, folder: str) -> list[float]:
    """Uploads start on schedule, whatever becomes of earlier ones, so a stall counts for each."""

    def put(number: int, due: float) -> float:
        api.put(f"files/{folder}/{number}", content=small.BODY).raise_for_status()
        return 1000 * (time.perf_counter() - due)

    puts: list[Future[float]] = []
    with _client(root, token) as api, ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        began = time.perf_counter()
        while not job.done():
            due = began + len(puts) * _EVERY_SECONDS
            time.sleep(max(due - time.perf_counter(), 0))
            puts.append(pool.submit(put, len(puts), due))
    job.result()
    return [each.result() for each in puts]


def _client(root: str, token: str) -> httpx.Client:
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=root, headers=headers, timeout=None, trust_env=False)


def _do(job: Callable[[httpx.Client], None], root: str, token: str) -> None:
    with _client(root, token) as api:
        job(api)


def _upload(api: httpx.Client) -> None:
    files = [("files", (f"file-{number}", b"%d" % number)) for number in range(_A_FORM)]
    for form in range(_FILES // _A_FORM):
        api.post(f"folders/many/{form}", files=files).raise_for_status()


def _copy(api: httpx.Client) -> None:
    if api.post("copy", json={"from": "many", "to": "copy"}).json()["files"] != _FILES:
        raise RuntimeError("The copy is not whole.")


def _purge(api: httpx.Client) -> None:
    used = api.get("usage").json()["used"]
    api.delete("folders/copy").raise_for_status()
    api.delete("trash").raise_for_status()
    if api.get("usage").json()["used"] != used // 2:
        raise RuntimeError("The trash was not emptied.")


_JOBS = {"uploaded by forms": _upload, "copied": _copy, "purged": _purge}
