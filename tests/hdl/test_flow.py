"""The FPGA flow's reading of reports, and its limits. The slow tools themselves don't run here."""

import dataclasses
import subprocess
import sys

import pytest

from tests.hdl.icarus import CHECKOUT
from tests.support import program
from tools.fpga import boards, figures, lint, programs
from tools.fpga.__main__ import main
from tools.fpga.reports import ECP5, XC7, FlowError, read_nextpnr, read_yosys


@pytest.fixture(autouse=True)
def _in_the_checkout(monkeypatch):
    monkeypatch.chdir(CHECKOUT)


def area(chip, **cells):
    return read_yosys({"design": {"num_cells_by_type": cells}}, chip)


def report(achieved=61.5, constraint=50, brams=20):
    steps = [{"to": {"cell": name}} for name in ("first_reg", "lut", "last_reg")]
    return {
        "fmax": {"$glbnet$clk": {"achieved": achieved, "constraint": constraint}},
        "utilization": {
            "TRELLIS_COMB": {"available": 83640, "used": 6878},
            "DP16KD": {"available": 208, "used": brams},
            "GSR": {"available": 1, "used": 0},
        },
        "critical_paths": [
            {"from": "<async>", "to": "posedge clk", "path": steps[:1]},
            {"from": "posedge clk", "to": "posedge clk", "path": steps},
        ],
    }


def test_luts_include_memories_and_carries():
    found = area(XC7, LUT2=5, LUT6=7, INV=1, RAM32M=2, MUXF7=9, FDRE=3, RAMB18E1=3, RAMB36E1=1)
    assert found.used == {"LUT": 21, "FF": 3, "BRAM": 2.5, "DSP": 0}
    assert area(ECP5, LUT4=5, CCU2C=2, TRELLIS_DPR16X4=1, PFUMX=4).used["LUT"] == 15


def test_an_unknown_cell_is_not_taken_as_free():
    with pytest.raises(FlowError, match="LDCE"):
        area(XC7, LDCE=1)


def test_seventy_percent_is_too_much():
    assert area(XC7, LUT6=44_379).problems() == []
    assert area(XC7, LUT6=44_380).problems() == [
        "LUT: 44,380 of 63,400 (70.0%) is not under 70% of the chip."
    ]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"achieved": 49.99}, "49.99 MHz of 50, from first_reg to last_reg"),
        ({"constraint": 12}, "The clock is 12 MHz"),
        ({"brams": 146}, "BRAM: 146 of 208"),
    ],
)
def test_a_bad_route_leaves_no_bitstream(change, problem, tmp_path, monkeypatch, capsys):
    assert read_nextpnr(report()).problems(50) == []
    (tmp_path / "strongroom.bit").write_text("From an earlier build.")
    monkeypatch.setattr(programs, "synthesise", lambda *_: area(ECP5, LUT4=1))
    monkeypatch.setattr(programs, "route", lambda *_: read_nextpnr(report(**change)))
    assert main(["bitstream", "--folder", str(tmp_path)]) == 1
    assert problem in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_an_untimed_design_is_refused():
    with pytest.raises(FlowError, match="0 clocks"):
        read_nextpnr({**report(), "fmax": {}})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bitstream", "--board", "arty"], "name it with VIVADO="),
        (["fit"], "name it with YOSYS="),
        (["fit", "--baud", "3000001"], "BAUD must be from 1 to 3000000"),
    ],
)
def test_what_is_wrong_is_named(arguments, message, tmp_path, monkeypatch, capsys):
    for name in ("YOSYS", "VIVADO"):
        monkeypatch.setenv(name, str(tmp_path / "missing"))
    assert main([*arguments, "--folder", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "missed"),
    [
        ({"mhz": 49.9}, "800 MB/s"),
        ({"bytes_per_clock": 15, "mhz": 100}, "16 bytes a clock"),
        ({"xc7": {"LUT": 8000, "BRAM": 0}}, "under 8,000 LUTs"),
        ({"xc7": {"LUT": 10, "BRAM": 0.5}}, "without block RAM"),
    ],
)
def test_a_core_that_misses_a_target(change, missed):
    core = figures.Core("X", "x", {}, "", ("", ""), bytes_per_clock=16, luts=8000, megabytes=800)
    good = figures.Figures(core, {"LUT": 7999, "BRAM": 0}, {}, 50, 16, "")
    assert good.misses() == []
    (miss,) = dataclasses.replace(good, **change).misses()
    assert missed in miss


def test_every_core_names_a_bench_that_exists():
    nodes = [f"tests/hdl/{core.tests}" for core in figures.CORES.values()]
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-m", "", *nodes]
    assert set(nodes) <= set(subprocess.check_output(command, text=True).splitlines())


def test_sources_follow_modules_and_headers():
    names = {path.name for path in boards.ARTY.design("default", 115200).sources()}
    assert {"board_reset.v", "ghash.v", "aes_functions.vh"} <= names
    assert "aes_axi.v" not in names


def test_lint_reports_a_mere_warning(tmp_path):
    program("verilator")
    (tmp_path / "idle.v").write_text("module idle (input wire spare);\nendmodule\n")
    assert "spare" in lint.complaint(programs.Design(tmp_path / "idle.v"))
