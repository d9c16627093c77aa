"""Area, clock and rate of each core alone, in its full-rate variant, as a Markdown table.

AES's S-boxes are in logic on the xc7, where six-input LUTs suit them, and in block RAM on the ECP5.
"""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.fpga import programs
from tools.fpga.programs import RTL, Design
from tools.fpga.reports import ECP5, XC7, FlowError

FOLDER = Path("build/fpga/figures")
ASKED_MHZ = 100
"""More than most cores reach, so that the placer never stops trying."""


@dataclass(frozen=True)
class Core:
    title: str
    module: str
    parameters: Mapping[str, int]
    tests: str
    """The pytest node, under tests/hdl, that counts its clocks."""
    reported_as: tuple[str, str]
    """The core and variant that the bench gives to `report`."""
    bytes_per_clock: float
    """The targets: this much or more, then fewer xc7 LUTs (and no block RAM), then more MB/s."""
    luts: int | None = None
    megabytes: int | None = None
    placement: tuple[object, ...] = ()
    """More arguments for nextpnr."""


def _aes(bits: int, decrypt: int, luts: int | None = None) -> Core:
    variant = f"AES-{bits}, {'decrypting' if decrypt else 'encrypting'}"
    parameters = {"KEY_BITS": bits, "DECRYPT": decrypt, "BLOCK_RAM": 1}
    tests = f"test_aes.py::test_axi[{bits}-{decrypt}]"
    return Core(variant, "aes_axi", parameters, tests, ("aes_axi", variant), 16, luts)


def _cbc(direction: str) -> Core:
    return Core(
        f"AES-128-CBC, {direction}ing",
        "aes_cbc",
        {**_INTERLEAVED, "DECRYPT": int(direction == "decrypt")},
        f"test_cbc.py::test_cbc_on_all_vectors_and_long_frames[pipelined-128-{direction}]",
        ("aes_cbc", f"AES-128, {direction}ing"),
        bytes_per_clock=6,
    )


def _seal(engines: int, variant: str) -> Core:
    tests = f"test_seal.py::test_everything_and_a_whole_frame[{engines}]"
    return Core(f"SEAL, {variant}", "seal", {"ENGINES": engines}, tests, ("seal", variant), engines)


_INTERLEAVED = {"KEY_BITS": 128, "UNROLLED": 1, "BLOCK_RAM": 1, "FRAMES": 8}
CORES = {
    "aes-128-encrypt": _aes(128, 0, luts=8_000),
    "aes-128-decrypt": _aes(128, 1, luts=14_000),
    "aes-256-encrypt": _aes(256, 0),
    "aes-256-decrypt": _aes(256, 1),
    "gcm-256": Core(
        "AES-256-GCM",
        "aes_gcm",
        {"KEY_BITS": 256, "UNROLLED": 1, "BLOCK_RAM": 1},
        "test_gcm.py::test_gcm_rate_over_whole_frames[256]",
        ("aes_gcm", "AES-256"),
        bytes_per_clock=15.95,  # 16, less the few clocks between frames.
        megabytes=800,
        placement=programs.LOOSELY,
    ),
    "cbc-encrypt": _cbc("encrypt"),
    "cbc-decrypt": _cbc("decrypt"),
    "ccm": Core(
        "AES-128-CCM, encrypting",
        "aes_ccm",
        _INTERLEAVED,
        "test_ccm.py::test_ccm_on_all_vectors_and_long_frames[128-pipelined]",
        ("aes_ccm", "AES-128, encrypting"),
        bytes_per_clock=3,
    ),
    "chacha20": Core(
        "ChaCha20",
        "chacha20",
        {},
        "test_chacha20.py::test_a_whole_frame",
        ("chacha20", "ChaCha20"),
        bytes_per_clock=2,
    ),
    "3des": Core(
        "3-DES",
        "des3_ctr",
        {"UNROLLED": 1},
        "test_des3.py::test_every_vector_and_a_whole_frame[pipelined]",
        ("des3_ctr", "pipelined"),
        bytes_per_clock=8,
    ),
    "seal-1": _seal(1, "1 engine"),
    "seal-4": _seal(4, "4 engines"),
}

HEADING = (
    "| Core | xc7 LUT | xc7 FF | xc7 BRAM | ECP5 LUT | ECP5 FF | ECP5 BRAM | ECP5 MHz "
    "| Bytes a clock | MB/s | Counted over |\n|---|" + "--:|" * 9 + "---|"
)


@dataclass(frozen=True)
class Figures:
    core: Core
    xc7: Mapping[str, float]
    ecp5: Mapping[str, float]
    mhz: float
    bytes_per_clock: float
    method: str

    @property
    def megabytes(self) -> float:
        return self.mhz * self.bytes_per_clock

    def __str__(self) -> str:
        cells = [f"{a[name]:,g}" for a in (self.xc7, self.ecp5) for name in ("LUT", "FF", "BRAM")]
        cells += [f"{self.mhz:.1f}", f"{self.bytes_per_clock:.2f}", f"{self.megabytes:,.0f}"]
        return f"| {' | '.join([self.core.title, *cells, self.method])} |"

    def misses(self) -> list[str]:
        core, missed = self.core, []
        if self.bytes_per_clock < core.bytes_per_clock:
            missed.append(f"{core.bytes_per_clock:g} bytes a clock")
        if core.luts and (self.xc7["LUT"] >= core.luts or self.xc7["BRAM"]):
            missed.append(f"under {core.luts:,} LUTs on xc7, without block RAM")
        if core.megabytes and self.megabytes < core.megabytes:
            missed.append(f"{core.megabytes} MB/s")
        return [f"{core.title} misses its target of {target}." for target in missed]


def table(names: list[str], seed: int, again: bool) -> None:
    if unknown := set(names) - set(CORES):
        raise FlowError(f"Unknown: {', '.join(unknown)}. The cores are {', '.join(CORES)}.")
    rows = [measure(name, seed, again) for name in names or CORES]
    print(HEADING, *rows, sep="\n")
    if misses := [miss for row in rows for miss in row.misses()]:
        raise FlowError("\n".join(misses))


def measure(name: str, seed: int, again: bool) -> Figures:
    core, folder = CORES[name], FOLDER / name
    design = Design(RTL / f"{core.module}.v", core.parameters)

    def step(label: str, work: Callable[[], Any], *inputs: object) -> Any:
        """Do the work, unless it was finished on the same sources."""
        sources = [path.read_text() for path in design.sources()]
        digest = hashlib.sha256(repr((str(design), sources, inputs)).encode()).hexdigest()
        path = folder / f"{label}.result.json"
        kept = json.loads(path.read_text()) if path.exists() and not again else {}
        if kept.get("digest") != digest:
            kept = {"digest": digest, "result": work()}
            path.write_text(json.dumps(kept))
        return kept["result"]

    rate = step("rate", lambda: _count(core, folder), core.tests, core.reported_as)
    in_logic = Design(
        design.top, {k: 0 if k == "BLOCK_RAM" else v for k, v in core.parameters.items()}
    )
    xc7 = step("xc7", lambda: programs.synthesise(in_logic, XC7, folder).used, str(in_logic))
    ecp5, mhz = step(
        "ecp5", lambda: _route(design, folder, seed, core.placement), seed, *core.placement
    )
    latency = f"; latency {rate['latency']} clocks" if "latency" in rate else ""
    return Figures(core, xc7, ecp5, mhz, rate["bytes_per_clock"], rate["method"] + latency)


def wrapper(design: Design, ports: Mapping[str, tuple[str, int]]) -> str:
    """A top level with three pins, since a core has more ports than the chip has pins.

    One shift register drives every input, and another folds in every output. So none of the core
    can be optimised away, and the paths through its ports are timed. The ECP5's figures include
    these: a flip-flop for each bit of a port, and a LUT for each bit of output.
    """
    widths = {"input": 0, "output": 0}
    connections = [".clk(clk)"]
    for name, (direction, width) in ports.items():
        if name != "clk":
            bus = "inputs_reg" if direction == "input" else "outputs"
            connections.append(f".{name}({bus}[{widths[direction]} +: {width}])")
            widths[direction] += width
    parameters = ", ".join(f".{name}({value})" for name, value in design.parameters.items())
    return f"""\
module wrapper (input wire clk, input wire serial_in, output wire serial_out);
  reg [{widths["input"] - 1}:0] inputs_reg;
  reg [{widths["output"] - 1}:0] folded_reg;
  wire [{widths["output"] - 1}:0] outputs;
  assign serial_out = folded_reg[{widths["output"] - 1}];
  {design.top.stem} {parameters and f"#({parameters})"} core ({", ".join(connections)});
  always @(posedge clk) begin
    inputs_reg <= inputs_reg << 1 | serial_in;
    folded_reg <= folded_reg << 1 ^ outputs;
  end
endmodule
"""


def _route(
    design: Design, folder: Path, seed: int, placement: tuple[object, ...]
) -> tuple[Mapping[str, float], float]:
    top = folder / "wrapper.v"
    top.write_text(wrapper(design, programs.ports(design, folder)))
    programs.synthesise(Design(top), ECP5, folder)
    route = programs.route(folder, seed, "--freq", ASKED_MHZ, *placement)
    return route.area.used, route.mhz


def _count(core: Core, folder: Path) -> Any:
    rates = folder / "rates.jsonl"
    folder.mkdir(parents=True, exist_ok=True)
    rates.write_text("")
    os.environ["FIGURES"] = str(rates.absolute())
    programs.run("pytest", "-m", "", f"tests/hdl/{core.tests}", log=folder / "pytest.log")
    for line in reversed(rates.read_text().splitlines()):
        rate = json.loads(line)
        if (rate["core"], rate["variant"]) == core.reported_as:
            return rate
    raise FlowError(f"{core.tests} reported no rate for {' '.join(core.reported_as)}.")
