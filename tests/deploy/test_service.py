"""The systemd unit, as systemd's own tools judge it, and the Kubernetes example."""

import os
import pwd
import re
import socket
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from app.cli import service
from app.runtime.errors import StartError
from app.runtime.settings import Settings
from app.systemd import installation, layout, unit
from app.vault import mounts
from tests import parts
from tests.support import long, program
from tools.image.compose import ROOT

pytestmark = pytest.mark.once

UNUSUAL = {
    "data": "/srv/100% of files",
    "backup_to": "/mnt/a disk/strongroom",
    "port": 443,
    "fpga": "/dev/ttyUSB0",
    "drain_seconds": "2m",
}


def analyze(folder, text, *words):
    (file := folder / "strongroom.service").write_text(text)
    done = subprocess.run(
        [program("systemd-analyze"), *words, file], capture_output=True, text=True, check=False
    )
    return done.returncode, [line for line in done.stderr.splitlines() if "strongroom" in line]


@pytest.mark.parametrize("settings", [{"data": layout.DATA}, UNUSUAL], ids=["usual", "unusual"])
def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path, settings):
    text = unit.render(Settings(**settings))
    assert analyze(tmp_path, text, "verify") == (0, [])
    assert analyze(tmp_path, text, "security", "--offline=true", "--threshold=20") == (0, [])
    assert analyze(tmp_path, text.replace("ProtectHome=yes", "ProtectHome=so"), "verify")[1]


def test_the_unit_opens_only_what_the_settings_need():
    def lines(**settings):
        return set(unit.render(Settings(**settings)).splitlines())

    usual, unusual = lines(data=layout.DATA), lines(**UNUSUAL)
    assert {"User=strongroom", "LoadCredential=keys:/etc/strongroom/keys"} <= usual & unusual
    assert not any(line.startswith("ReadWritePaths") for line in usual)
    assert "CapabilityBoundingSet=" in usual
    assert unusual - usual >= {
        'ReadWritePaths="/srv/100%% of files"',
        'ReadWritePaths="-/mnt/a disk/strongroom"',
        "AmbientCapabilities=CAP_NET_BIND_SERVICE",
        "DeviceAllow=char-ttyUSB rw",
        "TimeoutStopSec=135",
    }


@pytest.mark.parametrize("path", ["/srv/a\nUser=root", '/srv/a" "/etc', "/srv/$HOME"])
def test_a_path_adds_nothing_to_the_unit(path):
    with pytest.raises(StartError, match="A unit can't name"):
        unit.render(Settings(data=path))


def test_a_place_that_the_service_cannot_see_is_named():
    with pytest.raises(StartError, match="can't see /home"):
        unit.require_visible(Path("/home/ann/cert.pem"), "")
    unit.require_visible(Path("/homes/ann/cert.pem"), "")


@pytest.mark.parametrize("name", ["DATA", "BACKUP_TO", "TLS_CERT", "SMTP_PASSWORD_FILE"])
def test_a_path_that_depends_on_the_caller_is_refused(name):
    for path in ("backups", "~/backups"):
        with pytest.raises(StartError, match=f"STRONGROOM_{name}: The service needs a full path"):
            installation.require_full_paths({f"STRONGROOM_{name}": path})
    installation.require_full_paths({f"STRONGROOM_{name}": "/srv/a", "STRONGROOM_PORT": "1"})
    installation.require_full_paths({"STRONGROOM_BACKUP_TO": "s3://bucket"})


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a folder away")
def test_root_hands_over_unused_folders_and_follows_no_link_of_the_users(tmp_path):
    user = pwd.getpwnam("nobody")
    for folder in ("roots", "users", "disk/lost+found", "used/photos"):
        (tmp_path / folder).mkdir(parents=True)
    os.chown(tmp_path / "users", user.pw_uid, user.pw_gid)
    (tmp_path / "users/link").symlink_to(tmp_path / "roots")
    for folder in ("new", "disk", "used", "users/link", "users/link/below"):
        installation.hand_over(tmp_path / folder, user)
    given = {each.name for each in tmp_path.rglob("*") if each.lstat().st_uid == user.pw_uid}
    assert (given, list((tmp_path / "roots").iterdir())) == ({"users", "new", "disk"}, [])


def test_a_folder_that_the_service_cannot_write_is_named(tmp_path, monkeypatch):
    settings = Settings(data=tmp_path / "data", backup_to=str(tmp_path / "backup"))
    installation.require_writable(settings)
    (store := tmp_path / "backup/store").mkdir()
    monkeypatch.setattr(os, "access", lambda path, _: path != store)
    with pytest.raises(StartError, match=f"chown -R strongroom: {store.parent}$"):
        installation.require_writable(settings)


def test_the_install_notes_the_datas_disk_also_where_the_key_is_there_already(
    tmp_path, monkeypatch
):
    data, key, table = tmp_path / "data", tmp_path / "master.key", tmp_path / "mountinfo"
    key.touch()
    root = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
    monkeypatch.setattr(mounts, "_MOUNTED", table)
    monkeypatch.setattr(service, "load_settings", lambda: Settings(data=data, master_key_file=key))
    table.write_text(f"{root}2 1 8:17 / {data} rw - ext4 /dev/sdb1 rw\n")
    service.check_start()
    table.write_text(root)
    with pytest.raises(StartError, match="No disk is mounted at"):
        service.check_start()


def test_the_command_prints_the_unit_whatever_the_callers_settings(site):
    if layout.SETTINGS.parent.exists():
        pytest.skip("This machine has a service of its own")
    assert "\nRequiresMountsFor=/var/lib/strongroom\n" in site.succeed("service", "unit").stdout


@pytest.mark.parametrize("workers", [1, 2, long(4)])
def test_systemd_is_told_when_the_server_serves_and_when_it_stops(site, monkeypatch, workers):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        name = f"strongroom-test-{os.getpid()}-{workers}"
        manager.bind(f"\0{name}")
        manager.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
        site.start(**({"workers": workers} if workers > 1 else {}))
        assert manager.recv(99) == b"READY=1"
        site.stop()
        assert manager.recv(99) == b"STOPPING=1"

        assert site.run("serve", "--port", 0, master_key="0" * 64).returncode == 1
        manager.setblocking(False)
        with pytest.raises(BlockingIOError):
            manager.recv(99)


def test_a_server_starts_as_the_kubernetes_example_has_it(site, monkeypatch):
    text = (ROOT / "deploy/kubernetes/strongroom.yaml").read_text()
    objects = {each["kind"]: each for each in YAML(typ="safe").load_all(text)}
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    given = {
        k.removeprefix("STRONGROOM_").lower(): v for k, v in objects["ConfigMap"]["data"].items()
    }
    settings = Settings(**given)
    assert pod["terminationGracePeriodSeconds"] > settings.stop_delay + settings.drain_seconds

    real = parts.postgres().settings() | parts.s3().settings()
    secrets = {"master.key": os.urandom(32).hex(), "s3-secret": real.pop("s3_secret_key")}
    secrets["database-password"] = "unused"
    (folder := site.folder / "secrets").mkdir()
    for name, secret in secrets.items():
        assert f"--from-file={name}" in (ROOT / "docs/operating/kubernetes.md").read_text()
        (folder / name).write_text(f"{secret}\n")
        (folder / name).chmod(0o440)
    given = {k: re.sub("^/run/secrets/strongroom", str(folder), v) for k, v in given.items()}
    site.settings = given | real | {"stop_delay": 0, "public_url": ""}
    for name, value in {"PORT_80_TCP": "tcp://10.0.0.1:80", "SERVICE_HOST": "10.0.0.1"}.items():
        site.settings[name] = value

    with site.start(port="tcp://10.0.0.1:80").client() as client:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            client.get(site.url + pod["containers"][0][probe]["httpGet"]["path"]).raise_for_status()
    assert site.succeed("user", "list", port="tcp://10.0.0.1:80")
    assert "/healthz" not in site.output()


def test_a_folder_that_systemd_binds_onto_itself_is_no_disk_of_its_own(tmp_path, monkeypatch):
    (table := tmp_path / "mountinfo").write_text(
        "1 0 8:1 / / ro - ext4 /dev/sda1 rw\n"
        "2 1 8:17 / /mnt/backup ro - ext4 /dev/sdb1 rw\n"
        "3 2 8:17 /strongroom /mnt/backup/strongroom rw - ext4 /dev/sdb1 rw\n"
        "4 1 8:1 /elsewhere /mnt/other rw - ext4 /dev/sda1 rw\n"
    )
    monkeypatch.setattr(mounts, "_MOUNTED", table)
    assert mounts.of(Path("/mnt/backup/strongroom/store")).point == Path("/mnt/backup")
    assert mounts.of(Path("/mnt/other/store")).point == Path("/mnt/other")
