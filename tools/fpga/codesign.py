"""`make codesign`: what each build of the soft processor saves in clocks, and costs in area."""

from pathlib import Path

from tools.fpga import firmware
from tools.fpga.firmware import INSTRUCTIONS, STEPS
from tools.fpga.programs import synthesise
from tools.fpga.reports import ECP5, Area, FlowError

_FOLDER = Path("build/codesign")
FIPS_197 = [
    tuple(map(bytes.fromhex, example))
    for example in (
        (  # Appendix B: the key, the plaintext and the ciphertext.
            "2b7e151628aed2a6abf7158809cf4f3c",
            "3243f6a8885a308d313198a2e0370734",
            "3925841d02dc09fbdc118597196a0b32",
        ),
        (  # Appendix C.1.
            "000102030405060708090a0b0c0d0e0f",
            "00112233445566778899aabbccddeeff",
            "69c4e0d86a7b0430d8cdb78070b4c55a",
        ),
    )
]


def tables() -> None:
    clocks = {build: _clocks(build) for build in INSTRUCTIONS}
    totals = {build: sum(steps.values()) for build, steps in clocks.items()}
    print("Simulated. Every build gave the ciphertexts of FIPS 197.\n")
    _heading("Build", "Clocks a block", "Against `software`", "Against `tables`", *STEPS.values())
    for build, total in totals.items():
        changes = [_change(total, totals[other]) for other in ("software", "tables")]
        shares = [f"{n / total:.0%}" if (n := clocks[build].get(s)) else "" for s in STEPS.values()]
        _row(f"`{build}`", f"{total:,.0f}", *changes, *shares)

    areas = {
        (build, block_ram): _area(INSTRUCTIONS[build], block_ram)
        for build in ("software", "subbytes", "wide")
        for block_ram in ((1, 0) if INSTRUCTIONS[build] else (1,))
    }
    base = areas["software", 1].used["LUT"]
    print()
    _heading("Processor for", "S-boxes in", "ECP5 LUTs", "Change", "Flip-flops", "Block RAMs")
    for (build, block_ram), area in areas.items():
        where = ("logic", "block RAM")[block_ram] if INSTRUCTIONS[build] else ""
        luts, *others = (f"{area.used[name]:,.0f}" for name in ("LUT", "FF", "BRAM"))
        _row(f"`{build}`", where, luts, _change(area.used["LUT"], base), *others)


def _clocks(build: str) -> dict[str, float]:
    design = firmware.processor(INSTRUCTIONS[build], 1, _FOLDER)
    run = firmware.run(build, design, [(key, block) for key, block, _ in FIPS_197], _FOLDER)
    if run.ciphertexts != [ciphertext for *_, ciphertext in FIPS_197]:
        raise FlowError(f"The build {build} does not give the ciphertexts of FIPS 197.")
    return run.clocks


def _area(instructions: int, block_ram: int) -> Area:
    design = firmware.processor(instructions, block_ram, _FOLDER)
    return synthesise(design, ECP5, _FOLDER / f"area-{instructions}-{block_ram}")


def _change(value: float, base: float) -> str:
    return "" if value == base else f"{value / base - 1:+.1%}"


def _heading(first: str, *others: str) -> None:
    _row(first, *others)
    print("|---|" + "--:|" * len(others))


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")
