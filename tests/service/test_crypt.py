"""`strongroom encrypt` and `decrypt`."""

import contextlib
import os
import pty
import stat
import subprocess
import sys

import pytest

from tests import independent_reader
from tests.site import flip_byte
from tests.support import EPOCH, eventually, noise

pytestmark = pytest.mark.once

CONTENT = noise(EPOCH + 9)


@pytest.fixture
def run(tmp_path):
    (tmp_path / "plain").write_bytes(CONTENT)

    def run(line, stdin=b"", stderr=subprocess.PIPE):
        words = [str(tmp_path / word[1:]) if word[0] == "@" else word for word in line.split()]
        command = [sys.executable, "-m", "app", *words]
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, stderr=stderr)

    return run


def test_files(run, tmp_path):
    made = run("encrypt --key-file @key --cipher 3des @plain @blob")
    assert (made.returncode, b"new key" in made.stderr, b"legacy" in made.stderr) == (0, True, True)
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600
    key = bytes.fromhex((tmp_path / "key").read_text())
    assert independent_reader.read_blob(key, (tmp_path / "blob").read_bytes()) == CONTENT
    assert run("decrypt --key-file @key @blob @copy").stderr == b""
    assert (tmp_path / "copy").read_bytes() == CONTENT


@pytest.mark.parametrize("content", [b"", CONTENT], ids=["empty", "large"])
def test_pipes(run, content):
    blob = run("encrypt --key-file @key", content).stdout
    assert run("decrypt --key-file @key - -", blob).stdout == content
    assert run("decrypt --key-file @key", blob[:-1]).returncode == 1


def test_a_file_may_replace_itself_only_by_force(run, tmp_path):
    assert b"--force" in run("encrypt --key-file @key @plain @plain").stderr
    for command in ("encrypt", "decrypt"):
        assert (tmp_path / "plain").read_bytes().startswith(b"SRBLOB") == (command == "decrypt")
        run(f"{command} --key-file @key --force @plain @plain").check_returncode()
    assert (tmp_path / "plain").read_bytes() == CONTENT


def test_a_failure_says_why_and_leaves_every_file_as_it_was(run, tmp_path):
    run("encrypt --key-file @key @plain @blob")
    flip_byte(tmp_path / "blob", -1)
    (tmp_path / "wrong").write_text("00" * 32)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for line, message in (
        ("decrypt --key-file @key --force @blob @plain", "frame 64"),
        ("decrypt --key-file @wrong @blob @out", "key is wrong"),
        ("decrypt --key-file @none @blob @out", "key file"),
        ("decrypt --key-file @key @plain @out", "not a Strongroom blob"),
        ("encrypt --key-file @new @none @out", "No such file"),
        ("encrypt --key-file @key @plain @none/out", "No such file"),
        ("encrypt --key-file @key --force @plain @key", "lose the key"),
        ("encrypt --key-file @key --device fpga @plain @out", "No fpga"),
    ):
        result = run(line)
        [said] = result.stderr.decode().splitlines()
        assert (result.returncode, message in said) == (1, True), said
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    run("encrypt --key-file @key @plain @blob", stderr=theirs).check_returncode()
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while more := terminal.read(4096):
            shown += more
    assert b"Encrypting" in shown
    assert b"4.2/4.2 MB" in shown


def test_a_pipe_that_does_not_block_is_read_to_its_end(run, tmp_path):
    theirs, ours = os.pipe()
    os.set_blocking(theirs, False)
    key, blob = tmp_path / "key", tmp_path / "blob"
    command = [sys.executable, "-m", "app", "encrypt", "--key-file", key, "-", blob]
    with subprocess.Popen(command, stdin=theirs) as process:
        os.write(ours, b"first half, ")
        eventually(key.exists)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        os.write(ours, b"second half")
        os.close(ours)
    os.close(theirs)
    assert run("decrypt --key-file @key @blob").stdout == b"first half, second half"


def test_output_that_is_cut_short_is_an_error(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    run("encrypt --key-file @key @plain @blob")
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, [{len(CONTENT) - 1}] * 2)"
    script = f"{limit}; import app.cli.main as m; m.main()"
    command = [sys.executable, "-c", script, "decrypt", "--key-file", tmp_path / "key"]
    with (tmp_path / "out").open("wb") as out:
        result = subprocess.run([*command, tmp_path / "blob"], stdout=out, stderr=subprocess.PIPE)
    assert (result.returncode, b"too large" in result.stderr) == (1, True)


def test_a_terminated_decrypt_leaves_no_plaintext(run, tmp_path):
    blob = run("encrypt --key-file @key @plain").stdout
    command = [sys.executable, "-m", "app", "decrypt", "--key-file", tmp_path / "key"]
    with subprocess.Popen([*command, "-", tmp_path / "out"], stdin=subprocess.PIPE) as process:
        process.stdin.write(blob[:-100])
        eventually(lambda: any(path.stat().st_size for path in tmp_path.glob(".strongroom-*")))
        process.terminate()
        process.wait()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["key", "plain"]


@pytest.mark.parametrize("target", ["new/", "new/.", "plain/"])
def test_a_folders_name_is_no_target(run, tmp_path, target):
    result = run(f"encrypt --key-file @key --force @plain {tmp_path}/{target}")
    assert (result.returncode, b"not the name of a file" in result.stderr) == (1, True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"plain": CONTENT}
