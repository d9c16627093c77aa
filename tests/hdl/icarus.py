"""Runs a cocotb bench under Icarus Verilog. A bench that fails, or never ran, fails pytest."""

import tempfile
from pathlib import Path

from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

from tests.support import program

CHECKOUT = Path(__file__).parents[2]
RTL = CHECKOUT / "hdl" / "rtl"
_QUICK_START = {"COCOTB_REWRITE_ASSERTION_FILES": "*/benches/*.py"}


def simulate(top, bench, *, only=None, env=None, **parameters):
    """Run `tests/hdl/benches/BENCH.py`, or its tests that match `only`, on the module `top`."""
    program("iverilog")
    runner = get_runner("icarus")
    with tempfile.TemporaryDirectory() as folder:
        runner.build(
            sources=[RTL / f"{top}.v"],
            hdl_toplevel=top,
            includes=[RTL],
            build_args=["-g2005", "-y", str(RTL)],
            parameters=parameters,
            build_dir=folder,
            timescale=("1ns", "1ps"),
        )
        results = runner.test(
            test_module=f"tests.hdl.benches.{bench}",
            hdl_toplevel=top,
            test_filter=only,
            seed=1,
            extra_env={"PYTHONPATH": str(CHECKOUT), **_QUICK_START, **(env or {})},
        )
        ran, failed = get_results(results)
    assert (ran > 0, failed) == (True, 0)
