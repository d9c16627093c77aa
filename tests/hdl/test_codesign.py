"""The soft processor's builds, on their real firmware."""

import pytest
from Crypto.Cipher import AES

from tests.hdl.icarus import CHECKOUT
from tests.support import noise, program
from tools.fpga import firmware
from tools.fpga.codesign import FIPS_197
from tools.fpga.firmware import INSTRUCTIONS


@pytest.fixture
def run(tmp_path, monkeypatch):
    program("iverilog")
    program("riscv64-unknown-elf-gcc")
    monkeypatch.chdir(CHECKOUT)

    def run(build, jobs, instructions=None, block_ram=1):
        instructions = INSTRUCTIONS[build] if instructions is None else instructions
        design = firmware.processor(instructions, block_ram, tmp_path)
        return firmware.run(build, design, jobs, tmp_path)

    return run


@pytest.mark.parametrize(
    ("build", "block_ram", "steps"),
    [
        ("software", 1, {"SubBytes", "MixColumns"}),
        ("tables", 1, {"SubBytes", "Tables"}),
        ("subbytes", 1, {"SubBytes", "ShiftRows", "MixColumns"}),
        ("wide", 1, {"SubBytes", "ShiftRows", "MixColumns"}),
        ("wide", 0, {"SubBytes", "ShiftRows", "MixColumns"}),
    ],
)
def test_each_build_matches_fips_197_and_pycryptodome(run, build, block_ram, steps):
    jobs = [(key, block) for key, block, _ in FIPS_197]
    jobs += [(noise(16, seed), noise(16, -seed)) for seed in (1, 2, 3)]
    done = run(build, jobs, block_ram=block_ram)
    assert done.ciphertexts[:2] == [ciphertext for *_, ciphertext in FIPS_197]
    assert done.ciphertexts == [AES.new(key, AES.MODE_ECB).encrypt(block) for key, block in jobs]
    assert set(done.clocks) == steps | {"AddRoundKey", "The rest"}


@pytest.mark.parametrize(("build", "instructions"), [("subbytes", 0), ("wide", 1)])
def test_an_instruction_that_the_processor_lacks_stops_it(run, build, instructions):
    assert run(build, [(bytes(16), bytes(16))], instructions).ciphertexts == []


def test_the_wide_instructions_save_what_the_paper_did_against_the_best_software(run):
    """These are simulated clocks, the same in every run."""
    jobs = [(bytes(16), bytes(16))]
    clocks = {build: sum(run(build, jobs).clocks.values()) for build in INSTRUCTIONS}
    assert clocks["subbytes"] < clocks["software"]
    assert clocks["wide"] < (1 - 0.64) * min(clocks["software"], clocks["tables"])
