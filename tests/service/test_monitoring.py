"""Metrics, readiness, and the log's lines and request ids."""

import asyncio
import json
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.maintenance.key_export import KeyState
from app.maintenance.outcomes import Outcomes
from app.monitoring import exposition
from app.monitoring.collector import Totals
from app.monitoring.figures import Disk, Figures
from app.monitoring.probes import Probe
from app.runtime.errors import UnavailableError
from app.runtime.settings import Settings
from app.store.jobs import Run
from tests.site import Site, flip_byte, problem
from tests.support import F, eventually, noise, program

TOKEN = "a token for Prometheus"
FILES = "/api/v1/files/{path}"
DOCS = Path(__file__).parent.parent.parent / "docs"


class Scrape:
    def __init__(self, text):
        self.families = list(text_string_to_metric_families(text))

    def __call__(self, name, **labels):
        return sum(
            sample.value
            for family in self.families
            for sample in family.samples
            if sample.name == f"strongroom_{name}" and labels.items() <= sample.labels.items()
        )

    def counters(self):
        return {
            (sample.name, *sample.labels.values()): sample.value
            for family in self.families
            for sample in family.samples
            if family.type != "gauge"
        }


def once(site, method, path, token=None, **more):
    """On a connection of its own, so that any worker may get it."""
    with site.client(token) as client:
        return client.request(method, f"{site.url}{path}", **more)


def scrape(site, token=TOKEN):
    return Scrape(once(site, "GET", "/metrics", token).raise_for_status().text)


def lines_of(site, request_id):
    lines = [json.loads(line) for line in site.output().splitlines() if request_id in line]
    return lines if any(line["logger"] == "access" for line in lines) else None


@pytest.fixture(scope="module")
def crew(tmp_path_factory):
    """Two workers behind a proxy, with a text log."""
    with Site(tmp_path_factory.mktemp("crew")) as site:
        (token_file := site.folder / "token").write_text(f"{TOKEN}\n")
        site.start(
            workers=2, metrics_token_file=token_file, trusted_proxies="127.0.0.1", log_format="text"
        )
        eventually(lambda: scrape(site)("workers") == 2, 90)
        yield site


def workers_of(site):
    listed = subprocess.check_output([program("ps"), "-Aww", "-o", "ppid=,pid=,args="], text=True)
    found = re.findall(rf"^ *{site.process.pid} +(\d+) .*spawn_main", listed, re.MULTILINE)
    return [int(pid) for pid in found]


def test_metrics_are_not_for_strangers_or_plain_accounts(crew, shared_site, api):
    for site in (crew, shared_site):
        for token in (None, "wrong", TOKEN[:-1]):
            assert problem(once(site, "GET", "/metrics", token)) == (401, "unauthenticated")
    assert once(shared_site, "GET", "/metrics", headers={"Authorization": "Bearer"}).is_error
    assert problem(once(shared_site, "GET", "/metrics", api.token)) == (403, "forbidden")
    assert once(crew, "GET", "/api/v1/devices", TOKEN).status_code == 401
    with shared_site.new_client(admin=True) as admin:
        assert scrape(shared_site, admin.token)("workers") == 1


@pytest.mark.once
def test_labels_hold_nothing_that_a_client_chose(crew):
    for method, path in (("GET", "/canary"), ("TRACE", "/healthz"), ("GET", "/s/canary")):
        once(crew, method, path)
    text = once(crew, "GET", "/metrics", TOKEN).text
    assert ("canary" in text, "TRACE" in text) == (False, False)
    assert Scrape(text)("http_requests_total", method="OTHER", route="-", status="405") == 1


@pytest.mark.once
def test_figures_add_up_over_workers_and_outlive_them(crew):
    with crew.new_client(admin=True) as admin:
        token = admin.token
    before, files = scrape(crew), set(crew.temp.rglob("*"))
    workers = workers_of(crew)
    for paused in workers:  # The other must then take the request.
        os.kill(paused, signal.SIGSTOP)
        try:
            put = once(crew, "PUT", f"/api/v1/files/{paused}", token, content=noise(F))
        finally:
            os.kill(paused, signal.SIGCONT)
        put.raise_for_status()

    def grown(now, name, **labels):
        return now(name, **labels) - before(name, **labels)

    for now in (scrape(crew) for _ in range(3)):
        assert grown(now, "http_requests_total", method="PUT", route=FILES, status="201") == 2
        assert grown(now, "http_request_duration_seconds_bucket", route=FILES, le="+Inf") == 2
        assert grown(now, "http_received_bytes_total", route=FILES) == 2 * F
        assert grown(now, "http_sent_bytes_total", route=FILES) > 0
        assert grown(now, "device_bytes_total", kind="cpu") == 2 * F
        devices = once(crew, "GET", "/api/v1/devices", token).json()
        assert sum(each["bytes_done"] for each in devices) == now("device_bytes_total")
    assert now("device_state", device="reference", state="ready") == 2

    for worker in workers:
        os.kill(worker, signal.SIGKILL)
    eventually(lambda: len(set(workers_of(crew)) - set(workers)) == 2)
    eventually(lambda: scrape(crew)("workers") == 2, 90)
    after = scrape(crew).counters()
    assert [key for key, count in now.counters().items() if after[key] < count] == []
    assert scrape(crew)("device_state", device="reference", state="ready") == 2
    assert set(crew.temp.rglob("*")) == files


@pytest.mark.once
def test_the_jobs_are_reported_and_the_docs_list_every_metric():
    result = {"versions": 7, "bytes": 900, "damaged": 2, "unknown": 1}
    scrub = Run(**dict.fromkeys(Run._fields) | {"finished_at": 5_000_000, "result": result})
    outcomes = Outcomes(None, None, None, scrub, None)
    figures = Figures(outcomes, 0, KeyState("file", None, False), Disk(1, 2, 3))
    shown = Scrape(exposition.render(Totals({}, {}), figures, Settings()).decode())
    assert {figure: shown(f"scrub_{figure}") for figure in result} == result
    assert shown("scrub_finished_timestamp_seconds") == 5
    names = {
        family.name.removeprefix("strongroom_") + "_total" * (family.type == "counter")
        for family in shown.families
    }
    section = (DOCS / "reference/metrics.md").read_text().split("## Metrics")[1].split("\n## ")[0]
    listed = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    assert names == set(re.findall(r"`(\w+)`", listed))


@pytest.mark.once
def test_a_hanging_check_gives_an_error_and_costs_one_thread():
    calls, released = [], threading.Event()

    def check():
        calls.append(1)
        return released.wait()

    async def ask():
        probe = Probe(check, 0.2, "It")
        for _ in range(2):
            answers = await asyncio.gather(probe.ask(), probe.ask(), return_exceptions=True)
            assert [type(answer) for answer in answers] == [UnavailableError] * 2
        assert len(calls) == 1
        released.set()
        while (await asyncio.gather(probe.ask(), return_exceptions=True))[0] is not True:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    asyncio.run(ask())


@pytest.mark.folder
def test_a_server_without_its_store_is_alive_but_not_ready(crew):
    store = crew.data / "store"
    away = store.rename(crew.data / "away")
    try:
        assert problem(once(crew, "GET", "/readyz")) == (503, "unavailable")
        assert once(crew, "GET", "/healthz").status_code == 200
        assert scrape(crew)("http_requests_total", route="/readyz", status="503") == 1
    finally:
        away.rename(store)
    assert once(crew, "GET", "/readyz").status_code == 200


@pytest.mark.folder
def test_every_line_of_a_request_is_json_and_carries_its_id(api, shared_site):
    stored = api.store("secret-name", noise(8 * F))
    flip_byte(shared_site.blob_of(stored), 200)
    request_id = api.get_file("secret-name").headers["x-request-id"]
    *errors, access = eventually(lambda: lines_of(shared_site, request_id))
    naming = [line for line in shared_site.output().splitlines() if stored["etag"][1:-1] in line]
    assert errors == [json.loads(line) for line in naming] != []
    assert {line["request_id"] for line in [*errors, access]} == {request_id}
    assert (access["method"], access["route"], access["status"]) == ("GET", FILES, 500)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z", access["time"])


@pytest.mark.once
def test_a_given_id_is_taken_only_from_a_proxy_and_only_if_harmless(crew, shared_site, api):
    def id_for(site, given):
        headers = httpx.Headers({"X-Request-Id": given, "X-Forwarded-For": "192.0.2.7"})
        return once(site, "GET", "/api/v1/account", headers=headers).headers["x-request-id"]

    uuid = "0b5e7c1a-2f3d-4c6b-9a8e-1d2c3b4a5f60"
    assert id_for(crew, uuid) == uuid
    wanted = rf"INFO access: 192\.0\.2\.7 - GET /api/v1/account 401 \d+ms \[{uuid}\]\n"
    eventually(lambda: re.search(wanted, crew.output()))
    made = [id_for(crew, given) for given in ("", "a" * 65, 'a"b', "a b", "-1", api.token)]
    made.append(id_for(shared_site, uuid))
    assert len({each for each in made if re.fullmatch(r"[0-9a-f]{32}", each)}) == len(made)
    [line] = eventually(lambda: lines_of(shared_site, made[-1]))
    assert line["address"] == "127.0.0.1"
