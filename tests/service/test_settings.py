"""Settings as people type them give the clean value, or a message that names the cause."""

import os
import re

import pytest

from app.cli.options import load_settings
from app.runtime import environment
from app.runtime.errors import StartError
from app.runtime.settings import VARIABLES, Settings
from tests.support import eventually

pytestmark = pytest.mark.once


@pytest.fixture
def read(monkeypatch, tmp_path):
    def load(file=None, **variables):
        monkeypatch.setattr(os, "environ", variables)
        if file is not None:
            (tmp_path / "settings").write_bytes(file)
            variables[environment.SETTINGS_FILE] = str(tmp_path / "settings")
        environment.prepare(VARIABLES)
        return load_settings()

    return load


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("drain_seconds", "30s", 30),
        ("drain_seconds", " 2 Min\r", 120),
        ("login_window", "1h30m", 5400),
        ("body_timeout", "1,5", 1.5),
        ("trash_days", "4 weeks", 28),
        ("trash_days", "30d", 30),
        ("snapshot_hours", "1 day", 24),
        ("scrub_days", "0", 0),
        ("spill_delay", "5e-05", 0.00005),
        ("upload_hours", "7.5 min", 0.125),
        ("max_file_size", "1,5 gb ", 1_500_000_000),
        ("port", " 8080\r", 8080),
        ("port", "tcp://10.0.0.1:80", 8000),
        ("host", "[::1]", "::1"),
        ("host", " ", "127.0.0.1"),
        ("cipher", "AES-256-GCM", "aes-256-gcm"),
        ("policy", "Spare-CPU", "spare-cpu"),
        ("verify", "ALL", "all"),
        ("log_format", "JSON", "json"),
        ("pin_workers", "No", False),
        ("public_url", "HTTPS://Example.org/Vault/\r", "https://example.org/Vault"),
        ("trusted_proxies", "10.0.0.5/8; ::1", "10.0.0.0/8,::1/128"),
    ],
)
def test_a_value_as_typed(read, name, typed, meant):
    settings = read(**{f"STRONGROOM_{name.upper()}": typed})
    assert getattr(settings, name) == meant
    assert read(**settings.as_environment()) == settings  # As a worker gets them.


@pytest.mark.parametrize(
    ("name", "typed", "advice"),
    [
        ("DRAIN_SECONDS", "soon", "Write a number of seconds"),
        ("TRASH_DAYS", "6m", "minutes or months"),
        ("TRASH_DAYS", "6 months", "months is not a unit"),
        ("TRASH_DAYS", "1,000", "could mean 1000 or 1"),
        ("TRASH_DAYS", "0", "greater than 0"),
        ("AUDIT_DAYS", "-1", "Write a number of days"),
        ("PORT", "99999", "65535"),
        ("HOST", "0.0.0.0:8000", "with no port"),
        ("DATA", '"/data"', "quotation marks"),
        ("PIN_WORKERS", "maybe", "true or false"),
        ("POLICY", "quick", "'fastest' or 'spare-cpu'"),
        ("CIPHER", "aes", "aes-256-gcm"),
        ("TRUSTED_PROXIES", "nginx", "like 127.0.0.1"),
        ("PUBLIC_URL", "example.org", "like https://"),
        ("PUBLIC_URL", "https://example.org:port", "like https://"),
        ("TRASH_DAY", "30", "Did you mean STRONGROOM_TRASH_DAYS"),
        ("DATA_DIR", "/data", "Did you mean STRONGROOM_DATA"),
        ("MASTER_KEY_PATH", "/k", "Did you mean STRONGROOM_MASTER_KEY"),
    ],
)
def test_a_wrong_one_is_named_with_what_it_accepts(read, name, typed, advice):
    with pytest.raises(StartError, match=f"STRONGROOM_{name}.*{re.escape(advice)}"):
        read(**{f"STRONGROOM_{name}": typed})


def test_a_misspelt_prefix_is_named_and_other_variables_are_let_be(read):
    with pytest.raises(StartError, match="STRONGROM_PORT is not a setting"):
        read(STRONGROM_PORT="1")
    others = ("URL", "TOKEN", "SERVICE_HOST", "DATA_SERVICE_PORT_HTTP", "PORT_80_TCP_PORT", "MINE")
    assert (
        read(strongroom_workers="3", **{f"STRONGROOM_{each}": "1" for each in others}).workers == 3
    )


def test_a_passphrase_keeps_its_spaces_and_quotation_marks(read):
    for typed in (" twelve letters ", '"twelve letters"'):
        assert (
            read(STRONGROOM_MASTER_PASSPHRASE=typed).master_passphrase.get_secret_value() == typed
        )


def test_a_file_as_an_editor_saves_it(read):
    text = (
        "\ufeff# Ours\r\n\r\nexport STRONGROOM_TRASH_DAYS = 30d # a month\r\n"
        'strongroom_oidc_name="Studio #1 $HOME"\r\nSTRONGROOM_WORKERS=2\r\nSTRONGROOM_PORT='
    )
    settings = read(text.encode(), STRONGROOM_WORKERS="3")
    assert (settings.trash_days, settings.oidc_name) == (30, "Studio #1 $HOME")
    assert (settings.workers, settings.port) == (3, Settings.model_fields["port"].default)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"\n\nSTRONGROOM_PORT: 1", "line 3: Write NAME=value"),
        (b'STRONGROOM_S3_SECRET_KEY="hush', "line 1: Write NAME=value"),
        (b"STRONGROOM_MASTER_PASSPHRASE=hush little baby #1", "A # or a backslash would change"),
        (b'STRONGROOM_SMTP_PASSWORD="hush\\tnow"', "A # or a backslash would change"),
        (b"TRASH_DAYS=30", "Write STRONGROOM_TRASH_DAYS"),
        (b"STRONGROOM_PORT=1\nSTRONGROOM_PORT=2", "line 2: STRONGROOM_PORT is set a second time"),
        ("STRONGROOM_PORT=1".encode("utf-16"), "must be UTF-8"),
    ],
)
def test_a_files_fault_is_named(read, text, message):
    with pytest.raises(StartError, match=message) as refusal:
        read(text)
    assert "hush" not in refusal.value.detail


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (rb"'hush \t #1' # Note", r"hush \t #1"),
        (b" hush#1 now \r\n", "hush#1 now"),
        (b"a=b", "a=b"),
    ],
)
def test_a_passphrase_in_the_file_is_taken_whole(read, typed, meant):
    passphrase = read(b"STRONGROOM_MASTER_PASSPHRASE=" + typed).master_passphrase
    assert passphrase.get_secret_value() == meant


def test_the_commands_read_the_same(site):
    assert re.fullmatch(r"strongroom \d\S+\n", site.succeed("--version").stdout)
    refused = site.run("serve", "--port", 0, trash_day=30)
    assert (refused.returncode, "TRASH_DAYS?" in refused.stderr) == (1, True)
    assert not site.data.exists()
    site.start(policy=" Fastest\r", verify="Twin", published_host="0.0.0.0")
    eventually(lambda: "other machines reach this server over plain HTTP" in site.output())
