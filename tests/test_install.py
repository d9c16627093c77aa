"""The package, installed as a user would, does the main job on the native path."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from offload.devices.gpu.kernels import program
from tests.fpga.boards import VirtualBoard
from tests.site import PASSWORD
from tests.support import EPOCH, noise

CHECKOUT = Path(__file__).parent.parent

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]


def wheel(folder):
    """Built from the source archive, which proves that archive whole too."""
    subprocess.run([sys.executable, "-m", "build", "-o", folder, CHECKOUT], check=True)
    [built] = folder.glob("*-abi3-*.whl")
    return built


def git_url(_):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.fixture
def _compiled_crates(tmp_path, monkeypatch):
    """Start Cargo from what the checkout has compiled. It still checks every source file.

    It gets a copy, or the last commit's extension could later pass for the working tree's.
    """
    compiled, target = CHECKOUT / "offload" / "native" / "target" / "release", tmp_path / "target"
    if compiled.is_dir():
        shutil.copytree(compiled, target / "release")
    monkeypatch.setenv("CARGO_TARGET_DIR", str(target))
    yield
    shutil.rmtree(target, ignore_errors=True)


@pytest.mark.usefixtures("_compiled_crates")
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_outside_the_checkout(source, site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs = tmp_path / "env" / "bin"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", programs.parent], check=True)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    pins = CHECKOUT / "requirements" / "run.txt"
    subprocess.run(
        [*pip, "install", "-q", "--no-compile", "-c", pins, source(tmp_path)], check=True
    )

    show = "from offload.devices.gpu import kernels; print(kernels.program(), end='')"
    assert subprocess.check_output([programs / "python", "-c", show], text=True) == program()

    site.launcher = [programs / "strongroom"]
    with VirtualBoard(launcher=site.launcher) as board:
        on_board = ["--key-file", "key", "--device", "fpga", "--fpga", board.port]
        if source is wheel:  # Its self-test takes a while, so once is enough.
            assert site.run("encrypt", "-", "blob", *on_board, stdin="text").returncode == 0
            assert site.run("decrypt", "blob", "--key-file", "key").stdout == "text"

    token = site.start().setup_link().partition("=")[2]
    with site.client() as api:
        assert "Make the first account" in api.get(site.setup_link()).text
        session = api.post("setup", json={"token": token, "name": "ann", "password": PASSWORD})
        api.headers["X-CSRF-Token"] = session.json()["csrf_token"]
        for asset in (
            "",
            "static/home.js",
            "static/pages/trash.js",
            "reference",
            "static/style.css",
            "static/icon.svg",
        ):
            assert api.get(f"{site.url}/{asset}").status_code == 200
        api.store("f", noise(2 * EPOCH + 1), cipher="3des")
        assert api.fetch("f") == noise(2 * EPOCH + 1)
        work = {device["name"]: device["bytes_done"] for device in api.get("devices").json()}
    assert (work["cpu"], work["reference"]) == (2 * (2 * EPOCH + 1), 0)
