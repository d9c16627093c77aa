"""`devices --test`, `virtual-board`, and the other commands with a board."""

import json
import termios

import pytest

from offload.devices.fpga.builds import BUILDS, DEFAULT_BAUD
from offload.devices.fpga.packets import Decoder, Kind, Packet
from offload.diagnostics import examine
from tests.fpga.boards import VirtualBoard, heard_at
from tests.support import noise


def test_a_sound_board_passes_and_its_leds_say_so(site):
    with VirtualBoard() as board:
        done = site.run("devices", "--test", "--json", "--fpga", board.port)
        lights = board.stop().splitlines()
    steps = {finding["step"]: finding["passed"] for finding in json.loads(done.stdout)}
    wanted = ["greeting", "error insertion", "pattern", *BUILDS["default"], "link"]
    assert (done.returncode, steps) == (0, dict.fromkeys(wanted, True))
    assert lights == ["LED on: self-test found errors", "LED on: self-test passed"]


@pytest.mark.long
@pytest.mark.parametrize("build", BUILDS)
def test_every_build_passes_with_its_suites(build):
    with VirtualBoard(build) as board:
        findings = list(examine(board.port, DEFAULT_BAUD))
    assert [finding for finding in findings if not finding.passed] == []
    assert {finding.step for finding in findings[3:-1]} == set(BUILDS[build])


def test_a_missing_board_fails_and_says_why(site, tmp_path):
    done = site.run("devices", "--test", "--fpga", tmp_path / "ttyUSB9")
    assert done.returncode == 1
    assert "FAILED" in done.stdout
    assert "Is the board plugged in?" in done.stdout
    assert "Name the board with --fpga" in site.run("devices", "--test").stderr


def test_the_rate_that_the_board_was_built_for_is_found(cable):
    def line(data):
        return data if cable.host_speed() == termios.B115200 else heard_at(2)(data)

    cable.up = cable.down = line
    [finding] = examine(cable.port, DEFAULT_BAUD)
    assert not finding.passed
    assert "Give --fpga-baud 115200" in finding.detail


def test_a_board_that_computes_wrongly_is_told_from_a_bad_line(cable):
    decoder = Decoder()

    def miscompute(data):
        decoder.feed(data)
        sound = []
        while packet := decoder.take():
            wrong = bytes(byte ^ 1 for byte in packet.payload)
            payload = wrong if packet.kind == Kind.RESULTS else packet.payload
            sound.append(bytes(Packet(packet.kind, packet.number, packet.argument, payload)))
        return b"".join(sound)

    cable.down = miscompute
    findings = examine(cable.port, DEFAULT_BAUD)
    greeting, _, pattern, gcm = (next(findings) for _ in range(4))
    findings.close()
    assert greeting.passed
    assert pattern[1:] == (False, "its AES gave wrong ciphertext. Did the bitstream meet timing?")
    assert gcm[1:] == (False, "it sealed aes-256-gcm wrongly")


def test_an_unknown_build_and_a_missing_verilator_are_explained(site, tmp_path, monkeypatch):
    assert "Choose one of: default" in site.run("virtual-board", "--build", "x").stderr
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    done = site.run("virtual-board")
    assert (done.returncode, done.stdout) == (1, "")
    assert "apt install verilator" in done.stderr


@pytest.mark.long
def test_encrypt_and_bench_take_a_board(site, virtual, tmp_path):
    plain, sealed, back, key = (tmp_path / name for name in ("plain", "sealed", "back", "key"))
    plain.write_bytes(noise(9000))
    site.run(
        "encrypt", plain, sealed, "--key-file", key, "--device", "fpga", "--fpga", virtual.port
    )
    site.run("decrypt", sealed, back, "--key-file", key)
    assert back.read_bytes() == noise(9000)
    done = site.run("bench", "--device", "fpga", "--cipher", "seal", "--json", fpga=virtual.port)
    [speed] = json.loads(done.stdout)
    assert (speed["device"], speed["simulated"], speed["mb_per_s"] > 0) == ("fpga0", True, True)


def test_a_board_makes_the_same_pairs(site, virtual, tmp_path):
    command = ["pairs", 300, "--cipher", "3des", "--fpga", virtual.port, "--device"]
    assert "(fpga 100%)" in site.succeed(*command, "fpga", tmp_path / "board").stderr
    site.succeed(*command[:4], tmp_path / "cpu")
    assert (tmp_path / "board").read_bytes() == (tmp_path / "cpu").read_bytes()


def test_the_report_marks_a_virtual_board_as_simulated(site, virtual, tmp_path):
    command = ["bench", "--device", "fpga", "--cipher", "3des", "--fpga", virtual.port]
    site.succeed(*command, "--seconds", 0, "--report", tmp_path / "page")
    text = (tmp_path / "page").read_text()
    assert text.count("fpga0 (simulated)</td>") == 4  # The list, the suite, DES and 3-DES.
    assert "<td>Never *</td>" in text
