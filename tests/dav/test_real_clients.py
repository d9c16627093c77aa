"""rclone, cadaver and davfs2."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from tests.dav.support import local_tree, run
from tests.support import F, eventually, noise, program

pytestmark = pytest.mark.once

FILES = {"empty": b"", "a b/я#&+%.txt": b"text", "a b/deep/big": noise(5 * F + 1), "c": noise(F)}


@pytest.fixture
def local(tmp_path):
    for path, content in FILES.items():
        (file := tmp_path / "local" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        os.utime(file, (1_500_000_000, 1_500_000_000))
    return tmp_path / "local"


def rclone_for(client, vendor, home):
    secret = run(program("rclone"), "obscure", client.token, home=home).stdout.strip()
    options = {"type": "webdav", "url": client.url, "vendor": vendor, "user": client.name}
    options |= {"pass": secret, "nextcloud_chunk_size": "100Ki", "pacer_min_sleep": "0"}
    settings = {f"RCLONE_CONFIG_FAR_{name.upper()}": value for name, value in options.items()}

    def rclone(*words, check=True):
        return run(program("rclone"), *words, "--retries=1", home=home, check=check, **settings)

    return rclone


def test_rclone_syncs_and_checks_by_download(dav, local, tmp_path):
    rclone = rclone_for(dav, "other", tmp_path)
    rclone("sync", local, "far:tree")
    (local / "c").unlink()
    (local / "empty").write_bytes(b"not any more")
    rclone("sync", local, "far:tree")
    assert "3 matching files" in rclone("check", "--download", local, "far:tree").stderr
    rclone("move", "far:tree", "far:moved")
    rclone("copy", "far:moved", tmp_path / "back")
    assert local_tree(tmp_path / "back") == local_tree(local)


def test_rclone_verifies_by_checksum_without_a_download(shared_site, cloud, local, tmp_path):
    rclone = rclone_for(cloud, "nextcloud", tmp_path)
    rclone("sync", local, "far:tree")
    assert cloud.item("tree/a b/deep/big")["modified_at"] == "2017-07-14T02:40:00Z"
    (local / "by rest").write_bytes(b"came another way")
    cloud.api.store("tree/by rest", b"came another way")
    logged = len(shared_site.output())
    report = rclone("check", local, "far:tree").stderr
    assert ("5 matching files" in report, "could not be checked" in report) == (True, False)
    assert "GET /remote.php/" not in shared_site.output()[logged:]
    cloud.api.store("tree/c", noise(F, 1))
    assert "c: sha1 differ" in rclone("check", local, "far:tree", check=False).stderr
    os.utime(local / "empty", (1_600_000_000, 1_600_000_000))
    rclone("sync", local, "far:tree")
    assert cloud.item("tree/empty")["modified_at"] == "2020-09-13T12:26:40Z"
    assert cloud.history("tree/empty") == [b""]


def test_cadaver(dav, local, tmp_path):
    (tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login {dav.name} password {dav.token}\n")
    script = [
        "mkcol d",
        "cd d",
        "put local/c f",
        "propset f colour red",
        "lock f",
        "put local/c f",
        "unlock f",
        "copy f g",
        "move g h",
        "get h back",
        "propget h colour",
        "delete f",
        "ls",
    ]
    output = run(
        program("cadaver"), f"{dav.url}/", home=tmp_path, stdin="\n".join([*script, ""])
    ).stdout
    assert ("failed" in output, "Value of colour is: red" in output) == (False, True), output
    assert ((tmp_path / "back").read_bytes(), dav.names("d")) == (FILES["c"], ["h"])


@contextlib.contextmanager
def mounted(dav, folder):
    if os.geteuid() or not Path("/dev/fuse").exists():
        pytest.skip("A mount needs FUSE, and root.")
    (point := folder / "drive").mkdir()
    # With its usual buffer, davfs2 1.6 can't list a folder under a recent kernel.
    (config := folder / "davfs2.conf").write_text("delay_upload 1\nbuf_size 256\n")
    command = (
        program("mount.davfs"),
        f"{dav.url}/",
        point,
        "-o",
        f"conf={config},username={dav.name}",
    )
    done = run(*command, home=folder, stdin=f"{dav.token}\n", check=False)
    if done.returncode and "fuse" in done.stderr.lower():
        pytest.skip(f"FUSE is not to be had: {done.stderr}")
    assert done.returncode == 0, done.stderr
    try:
        yield point
    finally:
        subprocess.run(["umount", "-i", point], check=True)


def test_a_davfs2_mount(dav, local, tmp_path):
    file_id = dav.api.store("doc.txt", b"one\n")["id"]
    with mounted(dav, tmp_path) as drive:
        run("cp", "-r", local, drive / "tree", home=tmp_path)
        run("sed", "-i", "s/one/two/", drive / "doc.txt", home=tmp_path)
        eventually(lambda: dav.api.get_file("doc.txt").content == b"two\n")
        eventually(
            lambda: all(dav.api.get_file(f"tree/{p}").content == c for p, c in FILES.items())
        )
        eventually(lambda: not dav.item("tree/c")["lock"] and not dav.item("doc.txt")["lock"])
        (drive / "doc.txt").rename(drive / "doc.txt~")
        (drive / "doc.txt").write_bytes(b"three\n")
        (drive / "doc.txt~").unlink()
        eventually(lambda: dav.api.get_file("doc.txt").content == b"three\n")
        (drive / "tree").rename(drive / "moved")
        assert local_tree(drive / "moved") == FILES
    assert (dav.item("doc.txt")["id"], dav.names(), dav.trash()) == (
        file_id,
        ["doc.txt", "moved"],
        [],
    )
    assert dav.history("doc.txt") == [b"three\n", b"two\n", b"one\n"]
