"""Acknowledged means durable, and a crash costs only what was not acknowledged."""

import asyncio
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.db.catalogue import Catalogue
from app.db.sqlite import Sqlite
from tests.support import F, eventually, noise, program


@pytest.mark.folder
def test_each_step_is_synced_before_the_next_refers_to_it(site):
    trace = site.folder / "trace"
    calls = "trace=fsync,fdatasync,rename,renameat,renameat2,mkdir,mkdirat,write,writev,sendto"
    with site.start().new_client() as api:
        command = [program("strace"), "-fy", "-e", calls, "-o", trace, f"-p{site.process.pid}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as strace:
            assert b"attached" in strace.stderr.readline()
            api.store("f", noise(3 * F))
            strace.send_signal(signal.SIGINT)
    text = trace.read_text()
    steps = [
        r"fsync\(\d+<\S+/tmp/\w+>",
        r"fsync\(\d+<\S+/store>",
        r"fsync\(\d+<\S+/blobs>",
        r"fsync\(\d+<\S+/blobs/\w\w>",
        r"rename\w*\(.*/tmp/.*/blobs/",
        r"fsync\(\d+<\S+/blobs/\w\w/\w+>",
        r"fsync\(\d+<\S+/tmp/\w+>",
        r"fsync\(\d+<\S+/manifests>",
        r"rename\w*\(.*/tmp/.*/manifests/",
        r"fsync\(\d+<\S+/manifests/\w\w>",
        r"f(data)?sync\(\d+<\S+/catalogue.sqlite3-wal>",
        r"HTTP/1.1 201",
    ]
    position = 0
    for step in steps:
        found = re.compile(step).search(text, position)
        assert found, f"{step} is missing or out of order in:\n{text}"
        position = found.end()


@pytest.mark.folder
def test_a_kill_loses_only_the_unfinished_upload(site):
    with site.start().new_client() as api:
        files = {f"d/{size}": noise(size) for size in (0, 9, 3 * F)}
        for path, content in files.items():
            api.store(path, content)
        with api.raw("PUT files/d/9", f"Content-Length: {99 * F}", body=noise(50 * F)):
            [dead] = eventually(lambda: site.objects("tmp"))
            site.stop(kill=True)
        site.start()
        assert {path: api.fetch(path) for path in files} == files
        assert api.used() == 3 * F + 9

        # The clean-up must tell the dead upload's draft from a living one that is just as old.
        dead.touch()  # After a slow start it has been swept already.
        with api.raw("PUT files/slow", f"Content-Length: {9 * F}", body=bytes(8 * F)) as slow:
            [living] = eventually(lambda: site.objects("tmp") - {dead})
            with site.open_store() as store:
                for draft in (dead, living):
                    subprocess.run(["touch", "-c", "-t", "200101010000", draft], check=True)
                store.vault.objects.remove_dead_drafts()
            assert site.objects("tmp") == {living}
            slow.sendall(bytes(F))
            assert slow.status() == 201


@pytest.mark.sqlite
def test_an_old_catalogue_makes_nothing_be_deleted(site):
    catalogue, backup = site.data / "catalogue.sqlite3", site.folder / "backup"
    with site.start().new_client() as api:
        doomed = api.store("doomed")
        api.store("old", b"old")
        site.stop()
        shutil.copy(catalogue, backup)
        site.start()
        api.store("new", noise(3 * F))
        site.stop()
        shutil.copy(backup, catalogue)
        everything = site.objects()

        site.start()
        api.delete("files/doomed")
        api.delete("trash")
        eventually(lambda: not site.manifest_of(doomed).exists())  # The clean-up has run.
        assert (api.names(), api.fetch("old")) == (["old"], b"old")
        assert site.objects() == everything - {site.manifest_of(doomed)}


@pytest.mark.sqlite
def test_a_backup_restored_under_a_leftover_log_is_not_served(site):
    catalogue, backup = site.data / "catalogue.sqlite3", site.folder / "backup"
    site.start().stop()
    shutil.copy(catalogue, backup)
    with site.start().new_client() as api:
        for top in "abcdeg":  # Enough for SQLite to move some of its log into the main file.
            api.put(f"folders/{top}{'/d' * 2000}").raise_for_status()
        api.store("f")
    site.stop(kill=True)
    shutil.copy(backup, catalogue)
    result = site.run("serve", "--port", "0")
    assert (result.returncode, "-wal" in result.stderr) == (1, True)


def test_workers_share_one_store(site):
    site.start("--workers", "2")
    assert site.output().count("/setup?token=") == 1
    with site.new_client() as api, ThreadPoolExecutor(8) as pool:
        api.headers["Connection"] = "close"

        def store_and_list(number):
            api.store(f"d/{number}", noise(F + number))
            api.store("shared", noise(number))
            return str(number) in api.names("d") and api.fetch(f"d/{number}") == noise(F + number)

        assert all(pool.map(store_and_list, range(40)))
        assert len(api.get("versions/shared").json()["items"]) == 40
        assert api.used() == sum(F + 2 * number for number in range(40))


@pytest.mark.sqlite
def test_a_failed_transaction_takes_none_that_shared_its_commit(tmp_path):
    catalogue = Catalogue(Sqlite(tmp_path / "db"))
    catalogue.write_now(lambda db: db.exec_driver_sql("CREATE TABLE t (n)"))

    def insert(number):
        def transaction(db):
            db.exec_driver_sql(f"INSERT INTO t VALUES ({number})")
            return 1 // (number % 3)

        return catalogue.write(transaction)

    async def together():
        return await asyncio.gather(*map(insert, range(7)), return_exceptions=True)

    with ThreadPoolExecutor(1) as pool:  # The browser tests keep a loop on the main thread.
        outcomes = pool.submit(asyncio.run, together()).result()
    failed = [n for n, outcome in enumerate(outcomes) if isinstance(outcome, ZeroDivisionError)]
    kept = catalogue.read_now(lambda db: db.exec_driver_sql("SELECT n FROM t").scalars().all())
    catalogue.close()
    assert (failed, kept) == ([0, 3, 6], [1, 2, 4, 5])
