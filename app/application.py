"""Puts the features together as one application."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import Depends, FastAPI
from starlette.types import ASGIApp

from app.api import audit_trail
from app.api.accounts import routes as accounts
from app.api.accounts import s3_key_routes, security_routes
from app.api.admin import account_routes, audit_routes
from app.api.admin import team_routes as teams
from app.api.links import public_routes
from app.api.links import routes as shares
from app.api.monitoring import routes as monitoring
from app.api.nextcloud import files as nextcloud_files
from app.api.nextcloud import login_routes, previews
from app.api.nextcloud import routes as nextcloud
from app.api.preconditions import UNCONDITIONAL
from app.api.rest import (
    archives,
    bundles,
    changes,
    files,
    folders,
    grants,
    items,
    listings,
    locks,
    rewind,
    spaces,
    storage,
    thumbnails,
    trash,
    versions,
)
from app.api.rest import uploads as unfinished_routes
from app.api.s3 import route as s3
from app.api.tus import routes as uploads
from app.api.webdav import routes as webdav
from app.audit.recorder import Recorder
from app.audit.search import OpenSearches
from app.db import connection_limit
from app.fs.mounting import FileSystems
from app.http import problems, strictness
from app.http.direct_routes import DirectRoutes
from app.http.middleware import RequestMiddleware
from app.http.server.protocol import ON_SHUTDOWN
from app.links import drop_mail
from app.maintenance import cleanup, schedule
from app.maintenance.keys import vault_upkeep
from app.maintenance.startup import open_store
from app.monitoring.collector import MetricsCollector
from app.monitoring.service import MonitoringService
from app.monitoring.shared_metrics import MetricsMemory
from app.runtime import cores, logs, process
from app.runtime.settings import Settings
from app.thumbnails.service import Thumbnails
from app.vault.keyring import KeyRing
from app.web import routes as web

# Routes are tried in this order, so the busiest come first.
_FEATURES = (
    thumbnails,
    files,
    bundles,
    listings,
    folders,
    uploads,
    unfinished_routes,
    changes,
    items,
    locks,
    versions,
    trash,
    rewind,
    archives,
    spaces,
    storage,
    grants,
    shares,
    public_routes,
    accounts,
    security_routes,
    s3_key_routes,
    teams,
    account_routes,
    audit_routes,
    monitoring,
    nextcloud,
    previews,
    login_routes,
    webdav,
    web,
)
ROUTERS = (files.transfers, *(feature.router for feature in _FEATURES))
DRIVES = (webdav.drive, nextcloud_files.drive)
_UNCONDITIONAL = [
    each.router
    for each in (
        shares,
        accounts,
        security_routes,
        teams,
        account_routes,
        login_routes,
        s3_key_routes,
    )
]


def create_app(settings: Settings, memory: MetricsMemory, ring: KeyRing | None = None) -> ASGIApp:
    """Serve a store that exists already. `memory` is shared by the server's workers.

    With `ring`, no master key is needed.
    """
    recorder = Recorder()
    collector = MetricsCollector(memory.metrics, recorder)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, object]]:
        if settings.pin_workers:
            cores.choose()
        with (
            open_store(settings, ring=ring) as store,
            # The parent of several workers holds their shares.
            connection_limit.reserved(store.catalogue, int(settings.workers == 1)),
        ):
            store.scheduler.devices()  # Start the devices before the first request needs one.
            cores.pin()
            app.state.store = store
            mounts = app.state.file_systems = FileSystems(
                store, partial(audit_trail.report, recorder)
            )
            app.state.thumbnails = Thumbnails(store)
            app.state.recorder = recorder
            app.state.audit_searches = OpenSearches()
            app.state.monitoring = MonitoringService(store, collector)
            chores = [
                cleanup.run_forever(store),
                drop_mail.run_forever(store),
                vault_upkeep.run_forever(store),
                recorder.keep_writing(store),
                collector.keep_publishing(store),
                *schedule.tasks(store),
            ]
            tasks = [asyncio.create_task(chore) for chore in chores]

            def end_long_waits() -> None:
                store.scheduler.dismiss_slow_devices()
                mounts.watcher.close()

            yield {ON_SHUTDOWN: end_long_waits}
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await store.on_thread(app.state.thumbnails.close)
            await mounts.late_digests.close()
            await recorder.close(store)
            collector.publish(store)
        logs.flush()  # uvicorn ends by raising its signal again, which skips `atexit`.

    app = FastAPI(
        title="Strongroom",
        version=version("strongroom"),
        lifespan=lifespan,
        dependencies=[Depends(strictness.refuse_what_is_ignored)],
        docs_url=None,  # These two pages load scripts from another host.
        redoc_url=None,
        redirect_slashes=False,
        servers=[{"url": settings.base_path or "/"}],
        responses=problems.RESPONSES,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # It would record paths.
    )
    direct = [s3.signed, *files.transfers.routes, *DRIVES]
    app.router.routes[:0] = direct  # For the OpenAPI document, and for 405.
    for router in ROUTERS[1:]:
        app.include_router(router, dependencies=[UNCONDITIONAL] if router in _UNCONDITIONAL else [])
    app.mount("/static", web.static_files)
    problems.install(app)
    return RequestMiddleware(
        DirectRoutes(app, direct),
        settings,
        [partial(audit_trail.record, recorder), collector.count_request],
    )


def create_worker(memory: MetricsMemory, ring: KeyRing | None = None) -> ASGIApp:
    """What each of uvicorn's worker processes calls."""
    settings = Settings()
    logs.configure(settings.log_format)
    process.prepare()
    app = create_app(settings, memory, ring)
    gc.freeze()  # Else each full collection walks all that was imported, for a tenth of a second.
    gc.enable()
    gc.set_threshold(20_000)  # A request makes hundreds of objects, and frees them by itself.
    return app
