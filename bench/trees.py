"""A tree of small files, by our client and by the browser app, beside `rclone copy` with MinIO."""

import filecmp
import itertools
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from bench import browser, servers
from bench.report import Row, compare, in_turns
from bench.servers import BUCKET, Server

_FILES, _IN_A_FOLDER, _BY_BROWSER = 10_000, 20, 2000
_UNIT = "files a second"
_numbers = itertools.count()


def run(rounds: int, memory: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=memory) as scratch:
        folder = Path(scratch)
        token = servers.set_up(folder)
        with servers.strongroom(folder, token, 2) as ours, servers.minio(folder) as minio:
            client = _Client(ours, token, folder)
            tree = _make_tree(folder / "tree", _FILES)
            both = {
                "ours": lambda: _trip(client, tree),
                "rclone": lambda: _trip(_Rclone(minio), tree),
            }
            rates = in_turns(both, rounds)
            what = f"{_FILES:,} files in {_FILES // _IN_A_FOLDER} folders"
            works = {f"`put` of {what}": 1.5, "`put` again, unchanged": 2, "`get` of them": 1.5}
            for step, (work, target) in enumerate(works.items()):
                mine, theirs = ([trip[step] for trip in rates[name]] for name in both)
                yield compare(work, mine, "rclone with MinIO", theirs, target, _UNIT)
            yield _by_browser(client, ours, folder, rounds)


class _Client:
    def __init__(self, server: Server, token: str, folder: Path) -> None:
        self._variables = os.environ | {
            "STRONGROOM_URL": server.root,
            "STRONGROOM_TOKEN": token,
            "XDG_STATE_HOME": str(folder / "state"),
        }

    def put(self, tree: Path, name: str) -> float:
        return self._seconds("put", f"{tree}/.", f"/{name}/")

    def get(self, name: str, tree: Path) -> float:
        return self._seconds("get", name, str(tree))

    def _seconds(self, *words: str) -> float:
        return _seconds([sys.executable, "-m", "app", *words, "--quiet"], self._variables)


class _Rclone:
    def __init__(self, server: Server) -> None:
        self._command, self._variables = servers.rclone_for(server)
        self._command.append("--s3-server-side-encryption=aws:kms")  # Its ETags are then no MD5s.

    def put(self, tree: Path, name: str) -> float:
        return _seconds(
            [*self._command, "copy", str(tree), f":s3:{BUCKET}/{name}"], self._variables
        )

    def get(self, name: str, tree: Path) -> float:
        return _seconds(
            [*self._command, "copy", f":s3:{BUCKET}/{name}", str(tree)], self._variables
        )


def _seconds(command: list[str], variables: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, env=variables, check=True)
    return time.perf_counter() - began


def _make_tree(top: Path, count: int) -> Path:
    """The files have 1 to 8 KiB, and their folders lie two deep."""
    sizes = random.Random(0)
    for number in range(count):
        folder = top / f"part-{number // 500}" / f"folder-{number // _IN_A_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file-{number}.dat").write_bytes(os.urandom(sizes.randint(1024, 8192)))
    return top


def _trip(client: _Client | _Rclone, tree: Path) -> list[float]:
    name, back = f"tree-{next(_numbers)}", tree.with_name("back")
    times = client.put(tree, name), client.put(tree, name), client.get(name, back)
    _require_same(tree, back)
    return [_FILES / each for each in times]


def _require_same(tree: Path, back: Path) -> None:
    names = [str(each.relative_to(tree)) for each in tree.rglob("*.dat")]
    if len(filecmp.cmpfiles(tree, back, names, shallow=False)[0]) != len(names):
        raise RuntimeError("Other files came back.")
    shutil.rmtree(back)


def _by_browser(client: _Client, server: Server, folder: Path, rounds: int) -> Row:
    tree, session = _make_tree(folder / "few", _BY_BROWSER), browser.new_session(folder)

    def by_put() -> float:
        return _BY_BROWSER / client.put(tree, f"tree-{next(_numbers)}")

    def by_app() -> float:
        tree.rename(named := tree.with_name(f"tree-{next(_numbers)}"))
        seconds = _upload(chromium, server, session, named)
        client.get(named.name, folder / "back")
        _require_same(named.rename(tree), folder / "back")
        return _BY_BROWSER / seconds

    with sync_playwright() as playwright:
        chromium = browser.launch(playwright)
        rates = in_turns({"app": by_app, "put": by_put}, rounds)
    work = f"The browser, uploading {_BY_BROWSER:,} of them"
    return compare(work, rates["app"], "`put`", rates["put"], 0.5, _UNIT)


def _upload(chromium: Browser, server: Server, session: str, tree: Path) -> float:
    """The seconds from the choice of a folder until the app says that all is stored."""
    with chromium.new_context() as context:
        context.add_cookies([{"name": "strongroom_session", "value": session, "url": server.root}])
        (page := context.new_page()).goto(server.root)
        page.get_by_role("button", name="Upload", exact=True).click()
        with page.expect_file_chooser() as chooser:
            page.get_by_role("menuitem", name="Upload a folder").click()
        page.wait_for_timeout(3000)  # The browser is still busy with its start.
        began = time.perf_counter()
        chooser.value.set_files(tree)
        page.locator(".queue h2", has_text="files uploaded").wait_for(timeout=600_000)
        return time.perf_counter() - began
