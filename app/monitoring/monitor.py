"""What a worker's monitoring routes work with."""

from typing import Annotated

from fastapi import Depends, Request
from sqlalchemy import Connection

from app.monitoring.exposition import JOBS
from app.monitoring.figures import Figures
from app.monitoring.probes import Probe
from app.runtime.settings import secret_from
from app.store import jobs
from app.store.store import Store

_READY_SECONDS = 4
_JOBS_SECONDS = 2


class Monitor:
    def __init__(self, store: Store, figures: Figures) -> None:
        def last_runs(db: Connection) -> dict[str, jobs.Run | None]:
            return {name: jobs.last(db, name) for name in JOBS}

        settings = store.settings
        token = secret_from(settings.metrics_token, settings.metrics_token_file) or ""
        self.token = token.strip().encode()
        self.figures = figures
        self.readiness = Probe(
            store.check_ready, _READY_SECONDS, "The catalogue, the store or the key"
        )
        self.last_runs = Probe(
            lambda: store.catalogue.read_now(last_runs), _JOBS_SECONDS, "The catalogue"
        )


async def _monitor(request: Request) -> Monitor:
    monitor: Monitor = request.app.state.monitor
    return monitor


Monitoring = Annotated[Monitor, Depends(_monitor)]
