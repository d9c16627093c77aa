"""How soon the first screen of a folder of photos is full of thumbnails, in Chromium."""

import io
import json
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, ViewportSize, sync_playwright

from app.maintenance.startup import open_store
from app.runtime.settings import Settings
from bench import browser, servers
from bench.report import Row, within
from bench.servers import Server
from tests import crowd

_COUNT = 2000
_REAL = 48
"""The rest are far below the first screen, and so are only rows of the listing."""
_CAMERAS = {"phone": (4032, 3024), "camera": (6000, 4000)}
_WINDOW = ViewportSize(width=1280, height=800)
_COLD_MS, _WARM_MS = 3000, 500

_OPEN_AND_WAIT = """(folder) => new Promise((resolve) => {
  const began = performance.now();
  const isInSight = (tile) => tile.getBoundingClientRect().top < innerHeight;
  const look = () => {
    const tiles = [...document.querySelectorAll(".tiles .thumbnail")];
    const empty = tiles.find((tile) => !tile.querySelector("img"));
    if (!tiles[0]?.querySelector("img") || (empty && isInSight(empty))) requestAnimationFrame(look);
    else resolve([performance.now() - began, tiles.filter(isInSight).length]);
  };
  location.hash = `#/${folder}`;
  look();
})"""


def run(rounds: int, disk: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=disk) as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        chromium = browser.launch(playwright)
        token = servers.set_up(folder)
        for name, (width, height) in _CAMERAS.items():
            photo = camera_jpeg(width, height)
            session = _fill(folder, token, name, photo)
            cold, warm, tiles = list[float](), list[float](), 0
            for _ in range(rounds):
                shutil.rmtree(folder / "data/store/thumbnails", ignore_errors=True)
                with servers.strongroom(folder, token) as server:
                    for times in (cold, warm):
                        took, tiles = _first_screen(chromium, server, session, name)
                        times.append(took)
            what = f"{width * height / 1e6:.0f} megapixels and {len(photo) / 1e6:.1f} MB"
            for state, times, limit in ("cold", cold, _COLD_MS), ("warm", warm, _WARM_MS):
                work = f"First {tiles} of {_COUNT:,} photos of {what}, {state}"
                yield within(work, statistics.median(times), limit, "ms", times)


def camera_jpeg(width: int, height: int) -> bytes:
    """Detail at every scale, and a sensor's noise. Decoding costs by the pixel and the byte."""
    random = np.random.default_rng(0)
    pixels = np.full((height, width, 3), 128, np.float32)
    for step, strength in ((512, 40), (64, 20), (8, 10), (2, 3)):
        shape = height // step + 1, width // step + 1, 3 if step > 8 else 1
        layer = (128 + strength * random.standard_normal(shape)).clip(0, 255).astype(np.uint8)
        smooth = Image.fromarray(layer.squeeze()).resize((width, height), Image.Resampling.BICUBIC)
        pixels += np.atleast_3d(np.asarray(smooth, np.float32)) - 128
    pixels += 3 * random.standard_normal((height, width, 1), np.float32)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    image.save(out := io.BytesIO(), "JPEG", quality=93, subsampling="4:2:2")
    return out.getvalue()


def _fill(folder: Path, token: str, name: str, photo: bytes) -> str:
    """Gives a session's secret."""
    paths = [f"{name}/IMG_{number:04}.jpg" for number in range(_COUNT)]
    (original := folder / "photo.jpg").write_bytes(photo)
    with servers.strongroom(folder, token) as server:
        for path in paths[:_REAL]:
            upload = [*server.curl, "-T", str(original), f"{server.files}/{path}"]
            if json.loads(subprocess.check_output(upload))["size"] != len(photo):
                raise RuntimeError("A photo was not stored.")
    with open_store(Settings(data=folder / "data", master_key_file=folder / "master.key")) as store:
        crowd.add(store, servers.ACCOUNT, paths[_REAL:])
    return browser.new_session(folder)


def _first_screen(chromium: Browser, server: Server, session: str, name: str) -> tuple[float, int]:
    """The milliseconds, and the number of photos in sight. The browser's cache has none of them."""
    root = server.root
    with chromium.new_context(viewport=_WINDOW) as context:
        context.add_cookies([{"name": "strongroom_session", "value": session, "url": root}])
        context.add_init_script("localStorage['strongroom.grid'] = 'true'")
        (page := context.new_page()).goto(root)
        page.get_by_role("link", name=name, exact=True).wait_for()
        page.wait_for_timeout(3000)  # The browser is still busy with its start.
        took, tiles = page.evaluate(_OPEN_AND_WAIT, name)
        return took, tiles
