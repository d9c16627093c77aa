"""Every combination of the compose files, as Compose itself reads them."""

import itertools
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from app.runtime.settings import Settings
from tests.support import program
from tools.image.compose import ROOT, resolve
from tools.image.containers import seconds

pytestmark = pytest.mark.once

OVERRIDES = ("gpu", "fpga", "replicas", "tls")
COMBINATIONS = [each for n in range(5) for each in itertools.combinations(OVERRIDES, n)]
RUN_ONCE = ("init", "backup-folder")
PUBLIC_URL = "https://files.example.org/vault"
DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.fixture(scope="module", params=COMBINATIONS, ids=lambda each: "+".join(each) or "plain")
def overrides(request):
    return request.param


@pytest.fixture(scope="module")
def config(overrides, tmp_path_factory):
    settings = {"STRONGROOM_PUBLIC_URL": PUBLIC_URL} if "tls" in overrides else {}
    folder = tmp_path_factory.mktemp("compose")
    return resolve(program("docker-compose"), folder, overrides, settings)


def servers(config):
    services = config["services"].values()
    found = [each for each in services if each["command"] == ["strongroom", "serve"]]
    assert found
    return found


def mount_of(service, path):
    [mount] = [each for each in service["volumes"] if Path(path).is_relative_to(each["target"])]
    return mount


def holders(config, volume):
    return {
        name
        for name, service in config["services"].items()
        if any(mount["source"] == volume for mount in service["volumes"])
    }


def waits_for(config, service):
    direct = service.get("depends_on", {})
    return set(direct).union(*(waits_for(config, config["services"][name]) for name in direct))


def test_every_override_is_tried():
    assert {path.stem for path in ROOT.glob("deploy/*.yml")} == {*OVERRIDES, "parts", "checks"}


def test_every_variable_that_is_named_is_a_setting():
    files = [ROOT / "Dockerfile", ROOT / "docker-compose.yml", ROOT / "docs/operating/compose.md"]
    files += [path for path in ROOT.glob("deploy/**/*") if path.is_file()]
    named = {
        name
        for path in files
        for name in re.findall(r"STRONGROOM_([A-Z0-9_]*[A-Z0-9])", path.read_text())
    }
    assert "DATABASE_URL" in named
    assert named - {name.upper() for name in Settings.model_fields} == set()


def test_the_settings_are_valid_and_hold_no_secret(config, monkeypatch):
    for service in config["services"].values():
        for name, value in service.get("environment", {}).items():
            assert name.endswith("_FILE") or not re.search("PASS|SECRET|TOKEN|MASTER_KEY", name)
            assert not urlsplit(value).password
    for server in servers(config):
        with monkeypatch.context() as patch:
            for name, value in server["environment"].items():
                patch.setenv(name, value)
            assert Settings().database_url is not None


def test_every_container_is_confined(config):
    for name, service in config["services"].items():
        assert service["read_only"]
        if name == "backup-folder":
            assert (service["network_mode"], service["restart"]) == ("none", "no")
        else:
            assert all(int(number) for number in service["user"].split(":"))
        assert service["cap_drop"] == ["ALL"]
        assert service["security_opt"] == ["no-new-privileges:true"]
        assert not service.get("privileged")
        assert re.fullmatch(
            r"((\w+/)?\w+:\d[\w.-]*)?", "" if "build" in service else service["image"]
        )
        for mount in service["volumes"]:
            # A file of the clone's would come with the clone's modes.
            if mount["type"] != "volume" and mount["target"] != "/backup":
                assert mount["target"] in ("/run/secrets", "/host/dev")
                assert mount["read_only"]


def test_each_secret_is_drawn_before_it_is_read_and_only_its_two_ends_can_read_it(config):
    init = config["services"]["init"]
    for service in config["services"].values():
        for mount in service["volumes"]:
            if service is not init and mount["target"].startswith("/secrets/"):
                assert mount["read_only"]
                assert mount["source"] == mount_of(init, mount["target"])["source"]
                assert "init" in waits_for(config, service)
                assert "10001" in [service["user"].split(":")[1], *service.get("group_add", ())]
        for name, path in service.get("environment", {}).items():
            if name.endswith(("PASSWORD_FILE", "SECRET_KEY_FILE")):
                assert path in " ".join(init["command"]).split()
                assert mount_of(service, path)
    for volume in ("catalogue-password", "s3-key", "s3-index-password"):
        assert len(holders(config, volume) - {"init", "replica"}) in (0, 2)


def test_what_must_last_is_on_named_volumes_and_the_key_apart(config):
    assert config["name"] == "strongroom"
    folders = []
    for server in servers(config):
        key = mount_of(server, server["environment"]["STRONGROOM_MASTER_KEY_FILE"])
        assert key["source"] == "keys"
        folders.append(mount_of(server, server["environment"]["STRONGROOM_DATA"])["source"])
    for name in config["services"].keys() & {"postgres", "s3-index"}:
        folders.append(mount_of(config["services"][name], "/var/lib/postgresql/data")["source"])
    assert len({"keys", *folders}) == 1 + len(folders)
    assert set(folders) <= config["volumes"].keys()
    assert holders(config, "keys") <= {"strongroom", "replica"}


def test_every_volume_gets_its_owner_from_an_image(config):
    ours = " ".join(re.findall(r"install -d -o 10001 -g 10001 -m \d+ (.*)", DOCKERFILE)).split()
    for volume in config["volumes"]:
        owners = {
            mount["target"] in ours if "build" in service else service["user"] == "999:999"
            for service in config["services"].values()
            for mount in service["volumes"]
            if mount["source"] == volume
            and not mount.get("read_only")
            and not mount["volume"].get("nocopy")
        }
        assert owners == {True}, volume


def test_services_wait_for_each_others_health_and_come_back(config):
    for name, service in config["services"].items():
        assert name in RUN_ONCE or service["healthcheck"]["test"]
        assert service["restart"] == ("no" if name in RUN_ONCE else "unless-stopped")
        for other, need in service.get("depends_on", {}).items():
            wanted = "completed_successfully" if other in RUN_ONCE else "healthy"
            assert need["condition"] == f"service_{wanted}"
    for server in servers(config):
        settings = server["environment"]
        assert seconds(server["stop_grace_period"]) > int(settings["STRONGROOM_DRAIN_SECONDS"])
        for url in filter(
            None, map(settings.get, ("STRONGROOM_DATABASE_URL", "STRONGROOM_S3_ENDPOINT"))
        ):
            host = urlsplit(url).hostname
            assert host in waits_for(config, server)
            assert server["networks"].keys() & config["services"][host]["networks"].keys()


def test_there_is_one_way_in_and_only_tls_leaves_the_machine(config, overrides):
    [(name, ports)] = [(k, v["ports"]) for k, v in config["services"].items() if v.get("ports")]
    assert name == ("caddy" if {"tls", "replicas"} & set(overrides) else "strongroom")
    published = {(port.get("host_ip"), port["published"]) for port in ports}
    if "tls" in overrides:
        assert published == {(None, "80"), (None, "443")}
    else:
        assert published == {("127.0.0.1", "8000")}
    for name in config["services"].keys() & {"postgres", "s3", "s3-index"}:
        assert all(
            config["networks"][net]["internal"] for net in config["services"][name]["networks"]
        )


def test_only_caddy_is_believed(config, overrides):
    caddy = config["services"].get("caddy")
    for server in servers(config):
        believed = server["environment"].get("STRONGROOM_TRUSTED_PROXIES")
        assert believed == (caddy and caddy["networks"]["proxy"]["ipv4_address"])
        assert ("proxy" in server["networks"]) == bool(caddy)
        assert server["environment"]["STRONGROOM_PUBLIC_URL"] == PUBLIC_URL * ("tls" in overrides)


def test_each_override_adds_its_part(config, overrides):
    first = config["services"]["strongroom"]
    assert ("deploy" in first) == ("args" in first["build"]) == ("gpu" in overrides)
    assert not any("devices" in each for each in servers(config))  # An absent one stops the start.
    boards = [each for each in servers(config) if "STRONGROOM_FPGA" in each["environment"]]
    assert boards == [first] * ("fpga" in overrides)
    for server in boards:
        assert mount_of(server, server["environment"]["STRONGROOM_FPGA"])["source"] == "/dev"
        assert "c 188:* rw" in server["device_cgroup_rules"]
    stores = [server["environment"].get("STRONGROOM_STORE_URL") for server in servers(config)]
    assert stores == (["s3://strongroom"] * 2 if "replicas" in overrides else [None])


def test_settings_from_the_env_file_reach_every_server(tmp_path):
    settings = {"TRASH_DAYS": "30", "DRAIN_SECONDS": "2m", "PORT": "9000", "TRASH_DAY": "30"}
    settings = {f"STRONGROOM_{name}": value for name, value in settings.items()}
    config = resolve(program("docker-compose"), tmp_path, ["replicas"], settings)
    for server in servers(config):
        assert server["environment"].items() >= settings.items()
        assert seconds(server["stop_grace_period"]) > 135
    caddy = config["services"]["caddy"]
    assert seconds(caddy["stop_grace_period"]) > 120
    assert {"strongroom:9000", "replica:9000"} <= set(caddy["environment"].values())


def test_caddy_is_an_orphan_once_its_overrides_have_gone():
    assert "  caddy:\n    " not in (ROOT / "docker-compose.yml").read_text()


@pytest.mark.parametrize(
    ("settings", "mounted", "place"),
    [
        ({}, "/dev/null", ""),
        ({"BACKUP_FOLDER": "/mnt/a b"}, "/mnt/a b", "/backup"),
        ({"STRONGROOM_BACKUP_TO": "s3://far/away"}, "/dev/null", "s3://far/away"),
    ],
)
def test_one_setting_names_the_backups_place(tmp_path, settings, mounted, place):
    config = resolve(program("docker-compose"), tmp_path, ["replicas"], settings)
    for service in (*servers(config), config["services"]["backup-folder"]):
        assert mount_of(service, "/backup")["source"] == mounted
    assert {each["environment"]["STRONGROOM_BACKUP_TO"] for each in servers(config)} == {place}


def test_a_host_that_is_no_address_is_named(tmp_path):
    with pytest.raises(ValueError, match="STRONGROOM_HOST_must_be_an_IP_address"):
        resolve(program("docker-compose"), tmp_path, [], {"STRONGROOM_HOST": "localhost"})


def test_tls_asks_for_the_address(tmp_path):
    with pytest.raises(ValueError, match=r"STRONGROOM_PUBLIC_URL.*Put it in \.env"):
        resolve(program("docker-compose"), tmp_path, ["tls"], {})
