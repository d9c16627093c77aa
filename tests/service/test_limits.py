"""Broken uploads, quotas, limits and a full disk: each is refused, and nothing is lost."""

import contextlib
import itertools
import json
import mmap
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from app.store.pacing import Pool, StepSize
from tests.site import PASSWORD, RawConnection, Site, problem
from tests.support import F, eventually, noise, program, unavailable

MIB = 1 << 20


@pytest.fixture(scope="module")
def strict_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("strict")) as site:
        yield site.start(max_file_size="30MiB", body_timeout=1, allow_legacy_ciphers=False)


@pytest.fixture
def strict(strict_site):
    with strict_site.new_client() as client:
        yield client


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("Content-Length: 10", b"12345"),
        (f"Content-Length: {10 * MIB}", noise(5 * MIB)),
        ("Transfer-Encoding: chunked", b"5\r\n12345\r\n"),
        ("Transfer-Encoding: chunked", b"5\r\n12345\r\nnonsense\r\n"),
    ],
    ids=["small", "large", "chunked", "bad chunk"],
)
def test_a_broken_upload_leaves_nothing(strict_site, strict, header, body):
    strict.store("old", b"old")
    before, logged = strict_site.objects(), len(strict_site.output())
    for path in ("old", "new/f"):
        with strict.raw(f"PUT files/{path}", header, "Expect: 100-continue") as connection:
            assert connection.status() == 100
            connection.sendall(body)
    eventually(lambda: strict_site.output()[logged:].count("{path} 400") == 2)
    assert (strict.names(), strict.fetch("old"), strict.used()) == (["old"], b"old", 3)
    assert strict_site.objects() == before


def test_a_large_body_may_come_in_fits_with_the_next_request_behind_it(api):
    content, following = noise(2 * MIB + 3), b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with api.raw("PUT files/f", f"Content-Length: {len(content)}", body=content[:7]) as connection:
        for start, stop in itertools.pairwise([7, 8, F, F + 1, MIB, 2 * MIB]):
            time.sleep(0.05)
            connection.sendall(content[start:stop])
        connection.sendall(content[2 * MIB :] + following)
        assert connection.status() == 201
        connection.body()
        assert connection.status() == 200
    assert api.fetch("f") == content


@pytest.mark.once
def test_a_connection_outlives_a_large_body_that_was_refused(api):
    size = 20 * MIB
    with api.raw("PUT files/..", f"Content-Length: {size}", body=bytes(size)) as connection:
        assert connection.status() == 400
        connection.body()
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert connection.status() == 200


@pytest.mark.once
def test_a_body_may_come_a_byte_at_a_time(api):
    content = noise(3000)
    api.put_file("f", (bytes([byte]) for byte in content)).raise_for_status()
    assert api.fetch("f") == content


@pytest.mark.parametrize(
    ("target", "header", "status"),
    [
        ("f", f"Content-Length: {31 * MIB}", 413),
        ("f?cipher=rot13", "Content-Length: 5", 400),
        ("f?cipher=3des", "Content-Length: 5", 400),
        ("..", "Content-Length: 5", 400),
        ("f", "Content-Length: 5\r\nIf-Match: *", 412),
        ("f", "Content-Length: 5\r\nAuthorization: Bearer wrong", 401),
    ],
)
def test_a_refusal_comes_before_the_body_is_asked_for(strict, target, header, status):
    with strict.raw(f"PUT files/{target}", header, "Expect: 100-continue") as connection:
        assert connection.status() == status
        assert connection.headers["connection"] == "close"


def test_the_file_limit_holds_without_a_length(strict):
    reply = strict.put_file("f", itertools.repeat(bytes(MIB), 31))
    assert problem(reply) == (413, "limit_exceeded")
    assert "STRONGROOM_MAX_FILE_SIZE" in reply.text
    assert strict.put_file("f", itertools.repeat(bytes(MIB), 30)).status_code == 201


@pytest.mark.once
def test_legacy_ciphers_can_be_forbidden(strict):
    assert problem(strict.put_file("f", params={"cipher": "seal"})) == (400, "cipher_forbidden")


@pytest.mark.parametrize("line", ["PUT files/f", "POST move"])
def test_a_silent_body_is_given_up(strict, line):
    with strict.raw(line, "Content-Length: 10", body=b"12345") as connection:
        assert connection.status() == 408
        assert "STRONGROOM_BODY_TIMEOUT" in json.loads(connection.body())["detail"]
    assert strict.names() == []


@pytest.mark.once
@pytest.mark.parametrize("start", [b"", b"GET /healthz HTTP/1.1\r\nHost:"])
def test_a_client_that_never_finishes_its_head_is_dropped(strict_site, start):
    with RawConnection(("127.0.0.1", strict_site.port)) as connection:
        connection.sendall(start)
        with contextlib.suppress(ConnectionResetError):
            assert connection.recv(1) == b""


CHUNKED = b"PUT /api/v1/files/f HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n"


@pytest.mark.once
@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        (b"GET /healthz HTTP/1.1\r\nX: ", b"x"),
        (CHUNKED + b"X: ", b"x"),
        (CHUNKED, b"a: b\r\n"),
        (b"", b"GET /healthz HTTP/1.1\r\n\r\n"),
    ],
    ids=["header", "trailer", "trailers", "pipeline"],
)
def test_what_would_pile_up_without_end_is_cut_off(shared_site, start, repeated):
    with RawConnection(("127.0.0.1", shared_site.port)) as connection:
        connection.sendall(start)
        with pytest.raises(ConnectionError):
            connection.sendall(repeated * (64 * MIB // len(repeated)))


@pytest.mark.once
@pytest.mark.parametrize(
    ("encoding", "trailer", "status"),
    [("chunked", b"Content-Digest: sha-256=:AA==:\r\n", 400), ("gzip, chunked", b"", 415)],
)
def test_what_cannot_be_honoured_is_not_ignored(api, encoding, trailer, status):
    body = b"1\r\nx\r\n0\r\n%s\r\n" % trailer
    with api.raw("PUT files/f", f"Transfer-Encoding: {encoding}", "Expect: 100-continue") as sent:
        if (first := sent.status()) == 100:
            sent.sendall(body)
        assert (sent.status() if first == 100 else first) == status
    assert api.names() == []


@pytest.mark.once
def test_a_client_that_never_reads_is_dropped(strict_site, strict):
    strict.store("f", bytes(30 * MIB))
    logged = len(strict_site.output())
    with strict.raw("GET files/f") as connection:
        assert connection.status() == 200
        eventually(lambda: "GET /api/v1/files/{path}" in strict_site.output()[logged:])
        with contextlib.suppress(ConnectionResetError):
            assert len(connection.body()) < 30 * MIB


def test_a_quota_of_ten(shared_site):
    with shared_site.new_client(quota=10) as api:
        with api.raw("PUT files/f", "Content-Length: 11", "Expect: 100-continue") as connection:
            assert connection.status() == 507
        unended = b"b\r\n" + bytes(11) + b"\r\n"
        with api.raw("PUT files/f", "Transfer-Encoding: chunked", body=unended) as connection:
            assert connection.status() == 507
        two_files = [("f", ("a", bytes(6))), ("f", ("b", bytes(5)))]
        assert problem(api.post("folders/", files=two_files)) == (507, "quota_exceeded")
        assert api.put_file("f", bytes(10)).status_code == 201
        api.delete("files/f")
        assert problem(api.put_file("g", b"1")) == (507, "quota_exceeded")
        api.delete("trash")
        assert api.put_file("g", bytes(10)).status_code == 201


def test_a_quota_holds_under_parallel_uploads(shared_site):
    with shared_site.new_client(quota=3 * F) as api, ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(lambda number: api.put_file(f"{number}", bytes(F)), range(10)))
        assert sorted(reply.status_code for reply in replies) == [201] * 3 + [507] * 7
        assert (api.used(), len(api.names())) == (3 * F, 3)


def test_transfers_share_a_fixed_pool_and_give_it_back():
    pool = Pool()
    whole = pool.free
    with contextlib.ExitStack() as stack:
        step_sizes = [stack.enter_context(StepSize(pool)) for _ in range(1000)]
        for step_size in step_sizes:
            for _ in range(4):
                step_size.advance()
            assert step_size.frames >= 1
        assert step_sizes[0].frames > 1
        for _ in range(200):  # All the others have stalled.
            step_sizes[-1].advance()
        assert step_sizes[-1].frames >= 16
        assert sum(step_size.frames - 1 for step_size in step_sizes) <= whole
    assert (pool.free, pool.borrowers) == (whole, 0)


@pytest.fixture
def small_disk(site):
    """Puts the site on a 24 MiB tmpfs in a namespace of its own, and gives a path to that disk."""
    disk = site.folder / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=24m none "$0" && echo ready && exec cat'
    command = [program("unshare"), "-rm", "sh", "-c", script, disk]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"ready\n":
            unavailable("Permission to mount a tmpfs with unshare")
        enter = [program("nsenter"), f"-t{holder.pid}", "-U", "-m", "--preserve-credentials"]
        site.launcher = [*enter, f"--wd={Path.cwd()}", *site.launcher]
        site.data = disk / "data"
        yield Path(f"/proc/{holder.pid}/root{disk}")
        site.stop()


def fill(path):
    with pytest.raises(OSError, match="No space"), path.open("ab", buffering=0) as file:  # noqa: PT012
        while True:
            file.write(bytes(4096))


@pytest.mark.folder
def test_a_full_disk(site, small_disk):
    site.run("user", "add", "ann", "--password-stdin", stdin=PASSWORD).check_returncode()
    token = site.run("token", "create", "ann").stdout.strip()
    api = site.start().client(token)
    api.store("kept", noise(2 * MIB))
    api.store("large", noise(10 * MIB))

    assert problem(api.put_file("kept", noise(15 * MIB))) == (507, "disk_full")
    assert api.put_file("fits", noise(MIB)).status_code == 201

    fill(small_disk / "another program's")
    assert problem(api.put_file("kept", b"1")) == (507, "disk_full")
    assert api.fetch("kept") == noise(2 * MIB)
    assert api.post("session", json={"name": "ann", "password": PASSWORD}).status_code == 201
    assert api.delete("files/large").status_code == 204
    assert problem(api.put_file("kept", b"1")) == (507, "disk_full")
    assert api.delete("trash").status_code == 204
    eventually(lambda: api.put_file("again", noise(3 * MIB)).status_code == 201)

    site.stop()
    fill(small_disk / "another program's")
    site.start()
    assert (api.names(), api.fetch("kept")) == (["again", "fits", "kept"], noise(2 * MIB))
    api.close()


@pytest.mark.once
def test_a_request_that_is_no_http_gets_a_problem_document_too(api):
    with api.raw("GET files/\x01") as connection:
        assert connection.status() == 400
        assert connection.headers["content-type"] == "application/problem+json"
        assert b'"invalid_request"' in connection.body()


@pytest.mark.once
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_refused_uploads_that_break_off_leave_no_buffers_behind(site):
    def resident():
        pages = Path(f"/proc/{site.process.pid}/statm").read_text().split()[1]
        return int(pages) * mmap.PAGESIZE

    with site.start().new_client(quota=10) as api:
        before = peak = resident()
        for _ in range(120):
            with api.raw("PUT files/x", "Content-Length: 9000000") as connection:
                assert connection.status() == 507
                connection.body()
                connection.sendall(bytes(2_300_000))
            peak = max(peak, resident())
    assert peak - before < 30 * MIB
