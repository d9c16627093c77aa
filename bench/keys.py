"""Every page of an S3 listing of 1,000,000 keys, in one folder and in 10,000."""

import http.client
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, urlsplit

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from bench import servers
from bench.report import Row, within
from bench.servers import BUCKET, Server

_KEYS = 1_000_000
_SHAPES = {
    "flat": "{2:07}.txt",
    "nested": "{0:02}/{1:02}/{2:07}.txt",
}
_MOST_MIB = 256


def run(disk: Path) -> Iterator[Row]:
    for shape, pattern in _SHAPES.items():
        keys = sorted(pattern.format(n % 100, n // 100 % 100, n) for n in range(_KEYS))
        with tempfile.TemporaryDirectory(dir=disk) as scratch:
            token = servers.set_up(folder := Path(scratch))
            servers.add_files(folder, (f"{BUCKET}/{key}" for key in keys))
            with servers.strongroom(folder, token) as rest:
                first, *later = _list(servers.as_s3(rest), keys)
                peak = rest.peak_mib()
        work = f"S3 listing of {_KEYS:,} keys, {shape}"
        yield Row(f"{work}: the first page", f"{first:,.0f} ms", "", "", "", True)
        yield within(f"{work}: later pages", statistics.median(later), 100, "ms", later)
        yield within(f"{work}: memory", peak, _MOST_MIB, "MiB")


def _list(server: Server, keys: list[str]) -> Iterator[float]:
    """Each page's time in milliseconds, from the request to the reply's last byte."""
    connection = http.client.HTTPConnection(urlsplit(server.files).netloc)
    signer, onward = S3SigV4Auth(Credentials(*server.s3_key), "s3", "us-east-1"), ""
    for start in range(0, len(keys), 1000):
        query = f"?{onward}encoding-type=url&list-type=2"
        signer.add_auth(request := AWSRequest("GET", server.files + query))
        began = time.perf_counter()
        connection.request("GET", f"/{BUCKET}{query}", headers=dict(request.headers))
        page = connection.getresponse().read().decode()
        yield (time.perf_counter() - began) * 1000
        if re.findall("<Key>(.*?)</Key>", page) != keys[start : start + 1000]:
            raise RuntimeError(f"The page from key {start} on is wrong.")
        for token in re.findall("<NextContinuationToken>(.*?)<", page):
            onward = f"continuation-token={quote(token)}&"
