"""Uploads and downloads over a GPU that works, and over one that doesn't."""

import json
import sys

import pytest

from bench import gpu_server, servers
from tests.service.tus import Tus
from tests.site import problem
from tests.support import EPOCH, eventually, native_extension, noise

pytestmark = pytest.mark.once

CONTENT = noise(6 * EPOCH + 7)


def gpu(api):
    return next(each for each in api.get("devices").json() if each["kind"] == "gpu")


@pytest.fixture
def tell(site, monkeypatch):
    orders = site.folder / "orders"
    monkeypatch.setenv("FAKE_GPU", str(orders))
    site.launcher = [sys.executable, "-m", "tests.service.faulty_server"]

    def tell(script):
        orders.with_suffix(".new").write_text(script)
        orders.with_suffix(".new").replace(orders)

    tell("honest")
    return tell


def start(site, *flags):
    api = site.start(*flags).new_client(admin=True)
    eventually(lambda: gpu(api)["state"] == "ready")
    return api


def upload_through(api, tell, script):
    """The GPU turns to `script` once it has done part of the upload."""

    def body():
        yield CONTENT[: 3 * EPOCH]
        eventually(lambda: gpu(api)["bytes_done"] >= EPOCH)
        tell(script)
        yield CONTENT[3 * EPOCH :]

    return api.put_file("f", body(), params={"device": "gpu"})


def test_a_named_device_does_the_work_and_any_other_reads_it(site, tell):
    api = start(site)
    assert api.store("f", CONTENT, device="gpu")["devices"]["gpu"] == len(CONTENT)
    assert api.store("g", CONTENT, device="cpu")["devices"]["cpu"] == len(CONTENT)
    assert api.fetch("f", device="cpu") == api.fetch("g", device="gpu") == CONTENT
    part = api.get_file("g", params={"device": "gpu"}, headers={"Range": f"bytes=9-{2 * EPOCH}"})
    assert part.content == CONTENT[9 : 2 * EPOCH + 1]
    lacking = api.put_file("f", params={"device": "gpu", "cipher": "seal"})
    assert problem(lacking) == (409, "device_unavailable")

    shown = gpu(api)
    assert shown["bytes_done"] > 2 * len(CONTENT)
    assert len(shown["costs"]) == 4
    assert all(cost["seconds_per_byte"] > 0 for cost in shown["costs"])
    asked = site.run("devices", "--url", site.url, token=api.token)
    assert f"gpu0: ready, {shown['bytes_done']:,} bytes done" in asked.stdout
    assert "refused the token" in site.run("devices", "--url", site.url, token="wrong").stderr


def test_spare_cpu_leaves_out_a_gpu_that_spares_none(site, tell):
    api = start(site, "--policy", "spare-cpu", "--verify", "all")
    assert api.store("f", CONTENT)["devices"]["gpu"] == 0
    assert (api.fetch("f"), gpu(api)["bytes_done"]) == (CONTENT, 0)


@pytest.mark.parametrize("script", ["slow", "hanging", "failing"])
def test_the_client_never_notices_a_fault(site, tell, script):
    api = start(site)
    devices = upload_through(api, tell, script).raise_for_status().json()["devices"]
    assert sum(devices.values()) == len(CONTENT)
    assert api.fetch("f") == CONTENT
    if script != "slow":
        assert min(devices["gpu"], devices["cpu"]) > 0
        assert problem(api.put_file("g", params={"device": "gpu"})) == (409, "device_unavailable")
    if script == "failing":
        tell("honest")
        eventually(lambda: gpu(api)["state"] == "ready")


def test_an_upload_keeps_no_wrong_frame(site, tell):
    api = start(site)
    assert upload_through(api, tell, "lying in one frame").status_code == 201
    assert (api.fetch("f"), gpu(api)["state"]) == (CONTENT, "retired")


def test_a_resumable_upload_keeps_no_wrong_frame(site, tell):
    api = start(site)
    upload = Tus(api, "f", len(CONTENT), device="gpu")
    tell("lying in one frame")
    assert upload.patch(0, CONTENT).status_code == 204
    assert (api.fetch("f"), gpu(api)["state"]) == (CONTENT, "retired")


def test_a_range_has_no_wrong_frame(site, tell):
    api = start(site)
    api.store("f", CONTENT)
    tell("lying in one frame")
    part = api.get_file("f", params={"device": "gpu"}, headers={"Range": f"bytes=0-{EPOCH}"})
    assert (part.content, gpu(api)["state"]) == (CONTENT[: EPOCH + 1], "retired")


@pytest.fixture
def standby(site):
    native_extension()
    site.launcher = [sys.executable, "-m", "tests.service.faulty_server"]
    api = site.start("--cipher", "3des").new_client(admin=True)
    eventually(lambda: gpu(api)["state"] == "standby")
    return api


def test_a_request_that_names_a_gpu_on_standby_wakes_it_and_is_done_there(standby):
    assert "an estimate" in gpu(standby)["advice"]
    assert standby.store("f", CONTENT, device="gpu")["devices"]["gpu"] == len(CONTENT)
    assert standby.fetch("f", device="gpu") == standby.fetch("f", device="cpu") == CONTENT
    shown = gpu(standby)
    assert (shown["state"], shown["bytes_done"]) == ("ready", 2 * len(CONTENT))
    assert "measured with this GPU" in shown["advice"]


def test_the_gpu_check_measures_the_server_with_and_without_the_card(site, standby):
    curl = (*servers.CURL, "--oauth2-bearer", standby.token)
    server = servers.Server(site.process.pid, f"{site.url}/api/v1/files", curl, lambda *_: [])
    put, get = gpu_server.measure(server, site.folder, 1, 8 * EPOCH)
    assert (put.work[:3], get.work[:3]) == ("PUT", "GET")
    assert all(float(row.ours.split()[0]) > 0 for row in (put, get))
    assert gpu(standby)["bytes_done"] == 4 * 8 * EPOCH


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ((), "A GPU would not help with aes-256-gcm."),
        (("--cipher", "chacha20-poly1305"), "A GPU would not help with chacha20-poly1305."),
        (("--cipher", "3des"), ". On large files, the CPU would spend about"),
        (("--cipher", "3des", "--verify", "all"), "would not help with 3des while verify is set"),
    ],
)
def test_a_buyer_is_told_whether_a_gpu_would_help(site, monkeypatch, flags, advice):
    native_extension()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert advice in site.run("devices", *flags).stdout


def test_a_sampled_check_is_refused_with_the_way_out(site):
    key = ("--key-file", str(site.folder / "key"))
    for refused in (
        site.run("serve", "--verify", "sample"),
        site.run("encrypt", *key, "--verify", "sample"),
        site.run("user", "list", verify="sample"),
    ):
        assert refused.returncode != 0
        assert "'all'" in refused.stderr
        assert "sample lets wrong bytes through" in " ".join(
            refused.stderr.replace("│", "").split()
        )


def test_without_a_gpu_there_is_one_plain_line_and_a_reason(site, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with site.start().new_client() as api:
        eventually(lambda: gpu(api)["state"] == "absent")
        assert api.store("f")["devices"] == {"cpu": 1, "gpu": 0, "fpga": 0}
        reason = gpu(api)["detail"].rstrip(".")
        assert reason in api.put_file("f", params={"device": "gpu"}).json()["detail"]
    site.stop()
    [line] = [line for line in site.output().splitlines() if " gpu" in line.lower()]
    assert f"is absent: {reason}" in line

    listed = {
        each["kind"]: each for each in reversed(json.loads(site.run("devices", "--json").stdout))
    }
    assert (listed["cpu"]["state"], len(listed["cpu"]["costs"])) == ("ready", 16)
    assert listed["gpu"]["detail"].rstrip(".") == reason
