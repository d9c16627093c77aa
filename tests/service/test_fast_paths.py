"""The fast paths give what the slow ones give."""

import asyncio
import gc
import threading
import weakref
from functools import partial

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import bindparam, exc, insert, select

from app.content.blob_writer import BlobWriter
from app.db import migrate, schema
from app.db.statements import Statement
from app.fs.item import ITEMS
from app.runtime.threads import BriefThreads, Threads
from offload.suites import SUITES
from tests.site import problem
from tests.support import F, noise, run

pytestmark = pytest.mark.timeout(60)


def test_a_compiled_statement_reads_and_fails_as_sqlalchemy_does(api, shared_site):
    node = bytes.fromhex(api.store("f", noise(F))["id"])
    queries = [
        ITEMS.where(schema.nodes.c.id == bindparam("node")),
        select(schema.accounts.c.is_admin, schema.accounts.c.name)
        .join_from(
            schema.accounts, schema.nodes, schema.nodes.c.space_id == schema.accounts.c.home_id
        )
        .where(schema.nodes.c.id == bindparam("node")),
    ]
    with shared_site.open_store() as store:
        for query in queries:
            fast = store.catalogue.read_now(partial(Statement(query).run, node=node))
            slow = store.catalogue.read_now(lambda db, q=query: db.execute(q, {"node": node}).one())
            assert [(type(v), v) for v in fast] == [(type(v), v) for v in slow]
        twice = partial(Statement(insert(schema.stores)).run, id=store.vault.ring.store_id)
        with pytest.raises(exc.IntegrityError):
            store.catalogue.write_now(twice)


@pytest.mark.once
def test_brief_work_that_hangs_holds_up_no_other():
    threads, stuck = BriefThreads(3, "test"), threading.Event()

    async def together():
        before = threads.start(lambda: "before")
        hanging = [threads.start(stuck.wait) for _ in range(2)]
        failing = threads.start(lambda: 1 / 0)
        assert (await before, await threads.start(lambda: "after")) == (
            "before",
            "after",
        )
        assert isinstance(failing.exception(), ZeroDivisionError)
        stuck.set()
        assert await asyncio.gather(*hanging) == [True, True]

    try:
        run(together())
    finally:
        stuck.set()
        threads.close()


@pytest.mark.once
@pytest.mark.parametrize("kind", [Threads, BriefThreads])
def test_no_piece_of_work_is_lost_or_done_twice(kind):
    threads, done = kind(4, "test"), []

    async def client(number):
        for step in range(300):
            await threads.start(partial(done.append, (number, step)))

    async def together():
        await asyncio.gather(*map(client, range(9)))

    run(together())
    threads.close()
    assert sorted(done) == [(number, step) for number in range(9) for step in range(300)]


@pytest.mark.folder
@pytest.mark.parametrize("query", ["", "?space="])
def test_an_unexpected_failure_is_a_problem_document_either_way(api, shared_site, query):
    manifest = shared_site.manifest_of(api.store("f"))
    manifest.unlink()
    manifest.mkdir()
    try:
        assert problem(api.get(f"files/f{query}")) == (500, "internal_error")
    finally:
        manifest.rmdir()
    assert api.get("account").status_code == 200


@pytest.mark.once
def test_the_revisions_in_the_scripts_names_are_alembics():
    scripts = ScriptDirectory(migrate._scripts()).walk_revisions()
    assert migrate._revisions() == [script.revision for script in scripts][::-1]


@pytest.mark.once
def test_a_writers_key_goes_without_waiting_for_the_collector(shared_site):
    with shared_site.open_store() as store:
        writer = BlobWriter(
            store, noise(16), noise(32), SUITES["3des"], None, is_whole_version=True
        )
        writer.write([b"hello"])
        gc.disable()
        try:
            sealer = weakref.ref(writer._sealer)
            del writer
            assert sealer() is None
        finally:
            gc.enable()
