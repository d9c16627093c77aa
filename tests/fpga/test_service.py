"""The real service, with virtual boards."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from offload.devices.fpga.builds import BUILDS
from tests.fpga.boards import Cable, VirtualBoard
from tests.site import Site, problem
from tests.support import EPOCH, F, eventually, noise


def boards(api):
    return [device for device in api.get("devices").json() if device["kind"] == "fpga"]


def wait_for(api, *states):
    eventually(lambda: tuple(board["state"] for board in boards(api)) == states, 200)


def sealers(stored):
    return {kind: size for kind, size in stored["devices"].items() if size}


def work(api):
    return sum(board["bytes_done"] for board in boards(api))


@pytest.fixture(scope="module")
def rig(virtual, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    cable = Cable(virtual, folder / "ttyUSB1")
    cable.unplug()  # A server starts without its board, and takes it up when it comes.
    with Site(folder) as site, site.start("--fpga", cable.port).new_client(admin=True) as api:
        api.timeout = 3000
        assert sealers(api.store("early", b"x")) == {"cpu": 1}
        cable.plug_in()
        wait_for(api, "ready")
        yield site, api, cable
    cable.unplug()


@pytest.mark.parametrize("cipher", BUILDS["default"])
@pytest.mark.parametrize("size", [1, 5000, pytest.param(17 * F + 1, marks=pytest.mark.long)])
def test_what_the_board_seals_the_cpu_opens_and_the_other_way_round(rig, cipher, size):
    _, api, _ = rig
    before = work(api)
    assert sealers(api.store("a", noise(size), cipher=cipher, device="fpga")) == {"fpga": size}
    assert api.fetch("a", device="cpu") == noise(size)
    assert work(api) == before + size
    assert sealers(api.store("b", noise(size), cipher=cipher, device="cpu")) == {"cpu": size}
    assert api.fetch("b", device="fpga") == noise(size)
    assert work(api) == before + 2 * size


@pytest.mark.parametrize("cipher", BUILDS["default"])
def test_the_board_opens_the_frame_after_an_epoch(rig, cipher):
    _, api, _ = rig
    api.store("big", noise(EPOCH + 99), cipher=cipher, device="cpu")
    before = work(api)
    reply = api.get_file("big", params={"device": "fpga"}, headers={"Range": f"bytes={EPOCH}-"})
    assert (reply.content, work(api)) == (noise(EPOCH + 99)[EPOCH:], before + 99)


def test_the_board_is_listed_and_not_chosen_unasked(rig):
    _, api, cable = rig
    [board] = boards(api)
    assert (board["name"], board["suites"]) == ("fpga0", list(BUILDS["default"]))
    assert board["detail"] == f"a simulated board on {cable.port}"
    assert sealers(api.store("c", noise(9 * F), cipher="3des")) == {"cpu": 9 * F}
    refused = api.put_file("c", params={"cipher": "aes-128-ccm", "device": "fpga"})
    assert problem(refused) == (409, "device_unavailable")


def test_uploads_that_wait_for_the_board_hold_up_no_others(rig):
    _, api, cable = rig
    go_on, reached = threading.Event(), threading.Event()
    cable.up = lambda data: reached.set() or (go_on.wait() and data)
    with ThreadPoolExecutor(20) as pool:
        waiting = [pool.submit(api.store, f"w{n}", b"w", device="fpga") for n in range(20)]
        reached.wait()
        for _ in range(10):
            api.store("brisk", b"b")
        assert not any(upload.done() for upload in waiting)
        go_on.set()
    assert [sealers(upload.result()) for upload in waiting] == [{"fpga": 1}] * 20


def test_an_unplug_in_mid_upload_loses_nothing_and_the_board_is_taken_back(rig):
    site, api, cable = rig
    carried = bytearray()
    cable.down = lambda data: carried.extend(data) or data
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(api.store, "d", noise(40 * F), device="fpga")
        eventually(lambda: len(carried) > 2000)
        cable.unplug()
        assert sealers(upload.result()) == {"cpu": 40 * F}
    assert api.fetch("d") == noise(40 * F)
    wait_for(api, "absent")
    assert "no such port" in api.put_file("d", params={"device": "fpga"}).json()["detail"]
    assert f"Device fpga0 is resting: {cable.port}: the port is gone." in site.output()

    cable.plug_in()
    wait_for(api, "ready")
    assert sealers(api.store("d", b"back", device="fpga")) == {"fpga": 4}


def test_an_idle_unplug_is_noticed(rig):
    _, api, cable = rig
    cable.unplug()
    wait_for(api, "absent")
    cable.plug_in()


@pytest.mark.long
def test_a_stopping_server_finishes_the_boards_uploads_on_the_cpu(site):
    with VirtualBoard() as board, ThreadPoolExecutor() as pool:
        api = site.start("--fpga", board.port).new_client(admin=True)
        wait_for(api, "ready")
        upload = pool.submit(api.store, "h", noise(10 * EPOCH), device="fpga")
        eventually(lambda: work(api), 100)
        site.stop()
        assert set(sealers(upload.result())) == {"fpga", "cpu"}


def test_a_board_that_is_stopped_in_mid_upload_keeps_its_part(site):
    with VirtualBoard() as board, site.start("--fpga", board.port).new_client(admin=True) as api:
        wait_for(api, "ready")

        def body():
            yield noise(F + 1)
            eventually(lambda: work(api), 100)
            board.stop()
            yield noise(20 * F)

        stored = api.put_file("e", body(), params={"device": "fpga", "cipher": "seal"}).json()
        assert sealers(stored) == {"fpga": F, "cpu": 20 * F + 1}
        assert api.fetch("e") == noise(F + 1) + noise(20 * F)


@pytest.mark.long
def test_two_boards_share_a_file(site):
    with VirtualBoard() as one, VirtualBoard() as two:
        api = site.start("--fpga", one.port, "--fpga", two.port).new_client(admin=True)
        api.timeout = 3000
        wait_for(api, "ready", "ready")
        assert sealers(api.store("f", noise(33 * F), device="fpga")) == {"fpga": 33 * F}
        assert all(board["bytes_done"] for board in boards(api))
        assert api.fetch("f") == noise(33 * F)


@pytest.mark.long
def test_every_worker_can_use_the_one_board(site):
    with VirtualBoard() as board:
        token = site.start("--workers", "2", fpga=board.port).new_client().token
        eventually(lambda: site.output().count("Device fpga0 is ready") == 2, 200)
        for _ in range(10):
            with site.client(token) as api:
                assert sealers(api.store("g", b"shared", device="fpga")) == {"fpga": 6}
