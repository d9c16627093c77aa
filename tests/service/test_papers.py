"""`strongroom pairs` and `strongroom bench --report`, as commands."""

import re

import numpy as np
import pytest
import typer
from Crypto.Cipher import AES

from app.cli import bench
from offload import CIPHERS
from tests.library.fakes import Scripted, lying
from tests.support import native_extension

pytestmark = pytest.mark.once


def test_pairs_are_repeatable_from_what_the_command_prints(site, tmp_path):
    first, second = tmp_path / "first.npy", tmp_path / "second.npy"
    said = site.succeed("pairs", 1000, first, "--cipher", "aes-128-cbc", "--seed", 5).stderr
    key = re.search(r"Checked 1,000 against pycryptodome. Seed 5, key (\w{32})\n", said)[1]
    pairs = np.load(first)
    cipher = AES.new(bytes.fromhex(key), AES.MODE_CBC, iv=bytes(16))
    assert cipher.encrypt(pairs[:, 0].tobytes()) == pairs[:, 1].tobytes()

    again = ["pairs", 1000, second, "--cipher", "aes-128-cbc", "--seed", 5, "--quiet"]
    assert site.succeed(*again, "--key", f"0x{key.upper()}").stderr == ""
    assert second.read_bytes() == first.read_bytes()
    assert "--force" in site.run(*again, "--key", "00" * 16).stderr
    assert second.read_bytes() == first.read_bytes()
    assert "ab" * 16 not in site.succeed(*again[:-1], "--key", "ab" * 16, "--force").stderr
    assert second.read_bytes() != first.read_bytes()
    said = site.succeed("pairs", 1, tmp_path / "one.npy", "--cipher", "3des").stderr
    assert said.startswith("Warning: 3des is a legacy cipher.\n")
    assert "Wrote 1 pair of 8-byte" in said


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("pairs 10 OUT --key 0011", "takes 64 hex digits"),
        ("pairs 10 OUT --cipher 3des --key zz", "or 16 for single DES"),
        ("pairs 10 OUT --cipher rot13", "Unknown cipher"),
        ("pairs 10 OUT --device fpga", "with --fpga"),
        (f"pairs {10**18} OUT", "are free"),
        ("pairs 10 OUT/under", "No such file"),
        ("bench --report OUT --price cpu=1,000", "no comma"),
        ("bench --report OUT --price cpu=0", "above 0"),
        ("bench --report OUT --price abacus=3", "the devices are cpu"),
        ("bench --report OUT --json", "not both"),
        ("bench --report OUT/under", "No such file"),
        ("bench --price cpu=3", "Add --report"),
    ],
)
def test_bad_input_gets_one_clear_line_and_leaves_no_file(site, tmp_path, command, message):
    (folder := tmp_path / "output").mkdir()
    done = site.run(*command.replace("OUT", str(folder / "file")).split())
    assert done.returncode == 1
    assert message in done.stderr.splitlines()[-1]
    assert list(folder.iterdir()) == []


def test_the_report_is_one_page_that_replaces_only_another_report(site, tmp_path):
    native_extension()
    report = tmp_path / "report.html"
    command = ["bench", "--report", report, "--seconds", 0]
    said = site.succeed(*command, "--price", "CPU=$303.00").stderr
    text = report.read_text()
    assert re.findall(r'<h2 id="(\w+)"', text) == ["sizes", "prices", "des", "seal", "settings"]
    for title in (*CIPHERS, "DES", "3-DES", *(f"A new key every {n}" for n in ("4 KiB", "1 GiB"))):
        assert re.search(rf"<h3>{title}( \(legacy\))?</h3>\s*<svg", text), title
    for words in ("cpu, 1 lane, 1 thread", "697 MB", ">OpenSSL<", "cpu 303.00, reference 303.00"):
        assert words in text
    assert not re.search(r"<script|src=|url\(|href=\"(?!#|data:)", text)
    assert f"It recommends: {re.search('<pre>(.*)</pre>', text)[1]}\n" in said

    site.succeed(*command, "--device", "reference", "--cipher", "aes-128-gcm")
    assert "</span>cpu</td>" in report.read_text()
    assert "3-DES" not in report.read_text()
    report.write_text("my only copy")
    assert "is no report" in site.run(*command).stderr
    assert report.read_text() == "my only copy"


def test_a_report_fails_without_the_device_that_was_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(bench, "find_gpus", lambda: [Scripted("gpu0", "gpu", script=lying())])
    with pytest.raises(typer.Exit) as ended:
        bench.bench("gpu", "aes-256-gcm", seconds=0, report=str(tmp_path / "report.html"))
    assert (ended.value.exit_code, "Left out gpu0" in capsys.readouterr().err) == (1, True)
