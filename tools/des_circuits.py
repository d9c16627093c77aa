"""Derive Boolean circuits for the DES S-boxes from the tables of FIPS 46-3.

    python tools/des_circuits.py search [--rounds N] [--seed N] [--box N]...
    python tools/des_circuits.py emit

`search` keeps the smallest circuit known for each box in des_circuits.txt, in no
particular language. `emit` turns that file into the Rust and CUDA sources of the
bitsliced kernels.

A signal is a truth table: bit v of a 64-bit integer is its value for the 6-bit input v.
The search is simulated annealing at two scales. A round tears out some of the outputs
and builds them again from what is left. Each step within it then picks a gate, finds the
inputs on which that gate matters, and rewires it so that it is still right on those.
Gates that nothing reads any more fall away.
"""

import argparse
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

GATE_LISTS = Path(__file__).with_suffix(".txt")
RUST_SOURCE = Path(__file__).parents[1] / "offload/native/src/des/circuits.rs"
CUDA_SOURCE = Path(__file__).parents[1] / "cuda/des_circuits.cuh"

# Four rows of sixteen hexadecimal entries for each box.
S_BOXES = (
    "e4d12fb83a6c5907 0f74e2d1a6cb9538 41e8d62bfc973a50 fc8249175b3ea06d",
    "f18e6b34972dc05a 3d47f28ec01a69b5 0e7ba4d158c6932f d8a13f42b67c05e9",
    "a09e63f51dc7b428 d709346a285ecbf1 d6498f30b12c5ae7 1ad069874fe3b52c",
    "7de3069a1285bc4f d8b56f03472c1ae9 a690cb7df13e5284 3f06a1d8945bc72e",
    "2c417ab6853fd0e9 eb2c47d150fa3986 421bad78f9c5630e b8c71e2d6f09a453",
    "c1af92680d34e75b af427c9561de0b38 9ef528c3704a1db6 432c95fabe17608d",
    "4b2ef08d3c975a61 d0b7491ae35c2f86 14bdc37eaf680592 6bd814a7950fe23c",
    "d2846fb1a93e50c7 1fd8a374c56b0e92 7b419ce206adf358 21e74a8dfc90356b",
)

ONES = 2**64 - 1
# Signals 0 to 5 are the input bits, most significant first. Signal 6 makes NOT an XOR.
SOURCES = (*(sum((v >> (5 - bit) & 1) << v for v in range(64)) for bit in range(6)), ONES)
ONE = 6
FIRST_GATE = len(SOURCES)

# What AVX2 and NEON each do in one instruction.
OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "and_not": lambda a, b: a & ~b,
}

# Found by trial. A temperature is in gates: growth by that many is accepted one time in e.
SPLITS_TRIED = 9
PAIRS_TRIED_IN_BUILD = 100
PAIRS_TRIED_IN_STEP = 8
STEPS_PER_ROUND = 2000
STEP_TEMPERATURE = 0.25
ROUND_TEMPERATURE = 0.7
TWO_GATE_SHARE = 0.7


class Gate(NamedTuple):
    operation: str
    a: int
    b: int


@dataclass(frozen=True)
class Circuit:
    """Gate i drives signal FIRST_GATE + i. The outputs are most significant first."""

    gates: list[Gate]
    outputs: list[int]

    def __len__(self) -> int:
        return len(self.gates)

    def signals(self) -> list[int]:
        signals = list(SOURCES)
        for operation, a, b in self.gates:
            signals.append(OPERATIONS[operation](signals[a], signals[b]))
        return signals

    def computes(self, box: int) -> bool:
        signals = self.signals()
        return [signals[output] for output in self.outputs] == truth_tables(box)


def truth_tables(box: int) -> list[int]:
    """Return the four output signals of a box, numbered from 1."""
    rows = S_BOXES[box - 1].split()
    entries = [int(rows[v >> 4 & 2 | v & 1][v >> 1 & 15], 16) for v in range(64)]
    return [sum((e >> bit & 1) << v for v, e in enumerate(entries)) for bit in (3, 2, 1, 0)]


def single_gates(signals: list[int], usable: list[int], target: int, care: int) -> list[Gate]:
    """List the gates over the usable signals that equal `target` wherever `care` is set."""
    target &= care
    # Of signals that agree on `care`, one stands for all.
    by_value = {signals[signal] & care: signal for signal in usable}
    values = [value for value in by_value if value not in (0, care, target)]
    covering = [value for value in values if value & target == target]
    within = [value for value in values if value | target == target]
    outside = [value for value in values if not value & target]
    found = [("and", a, b) for a, b in combinations(covering, 2) if a & b == target]
    found += [("or", a, b) for a, b in combinations(within, 2) if a | b == target]
    found += [("and_not", a, b) for a, b in product(covering, outside) if a & ~b == target]
    found += [("xor", a, a ^ target) for a in by_value if a ^ target in by_value and a < a ^ target]
    return [Gate(operation, by_value[a], by_value[b]) for operation, a, b in found]


def add(gates: list[Gate], signals: list[int], gate: Gate) -> int:
    gates.append(gate)
    signals.append(OPERATIONS[gate.operation](signals[gate.a], signals[gate.b]))
    return len(signals) - 1


def build(gates: list[Gate], signals: list[int], target: int, care: int, rng: random.Random) -> int:
    """Append gates until some signal equals `target` wherever `care` is set, and return it.

    A target that two gates can't reach is split on an input x, as base ^ (x & rest) or a variant
    of that. Each part then has to be right on only half as many inputs.
    """
    for signal, value in enumerate(signals):
        if not (value ^ target) & care:
            return signal
    usable = list(range(len(signals)))
    if found := single_gates(signals, usable, target, care):
        return add(gates, signals, rng.choice(found))
    if pair := two_gates(signals, usable, target, care, PAIRS_TRIED_IN_BUILD, rng):
        inner, outer = pair
        add(gates, signals, inner)
        return add(gates, signals, outer)

    def attempt(x: int, operation: str) -> tuple[list[Gate], list[int]]:
        new_gates, new_signals = list(gates), list(signals)
        # Where x alone decides the gate that masks `rest`, and what that gate gives there.
        decided = signals[x] ^ ONES if operation == "and" else signals[x]
        forced = ONES if operation == "or" else 0
        base = build(new_gates, new_signals, target ^ forced, care & decided, rng)
        rest = build(new_gates, new_signals, target ^ new_signals[base], care & ~decided, rng)
        masked = add(new_gates, new_signals, Gate(operation, rest, x))
        add(new_gates, new_signals, Gate("xor", base, masked))
        return new_gates, new_signals

    inputs = [x for x in range(ONE) if signals[x] & care not in (0, care)]
    splits = list(product(inputs, ("and", "and_not", "or")))
    attempts = [attempt(*split) for split in rng.sample(splits, min(SPLITS_TRIED, len(splits)))]
    gates[:], signals[:] = min(attempts, key=lambda attempt: len(attempt[0]))
    return len(signals) - 1


def regrow(circuit: Circuit, box: int, rng: random.Random) -> Circuit:
    """Build whichever of the box's outputs the circuit lacks."""
    gates, signals, targets = list(circuit.gates), circuit.signals(), truth_tables(box)
    outputs = {t: build(gates, signals, t, ONES, rng) for t in rng.sample(targets, len(targets))}
    return tidy(gates, [outputs[target] for target in targets], {})


def tidy(gates: list[Gate], outputs: list[int], aliases: dict[int, int]) -> Circuit:
    """Renumber the gates so that each follows its operands, dropping those never read."""
    ordered: list[Gate] = []
    numbers = {source: source for source in range(FIRST_GATE)}

    def visit(signal: int) -> int:
        signal = aliases.get(signal, signal)
        if signal not in numbers:
            operation, a, b = gates[signal - FIRST_GATE]
            ordered.append(Gate(operation, visit(a), visit(b)))
            numbers[signal] = FIRST_GATE + len(ordered) - 1
        return numbers[signal]

    return Circuit(ordered, [visit(output) for output in outputs])


def freedom(circuit: Circuit, signals: list[int], victim: int) -> tuple[int, list[int]]:
    """Return the inputs on which a signal matters, and the signals that don't depend on it."""
    flipped = {victim: signals[victim] ^ ONES}
    for signal in range(victim + 1, len(signals)):
        operation, a, b = circuit.gates[signal - FIRST_GATE]
        if a in flipped or b in flipped:
            operands = flipped.get(a, signals[a]), flipped.get(b, signals[b])
            flipped[signal] = OPERATIONS[operation](*operands)
    care = 0
    for output in circuit.outputs:
        care |= flipped.get(output, signals[output]) ^ signals[output]
    return care, [signal for signal in range(len(signals)) if signal not in flipped]


def outer_gates(
    signals: list[int], usable: list[int], target: int, care: int, inner: int
) -> Iterator[tuple[Gate, int, int]]:
    """Yield gates that give `target` from a new signal `inner`, with its target and care."""
    for signal in usable:
        value = signals[signal]
        yield Gate("xor", inner, signal), target ^ value, care
        if not target & ~value & care:
            yield Gate("and", inner, signal), target, care & value
            yield Gate("and_not", signal, inner), target ^ ONES, care & value
        if not value & ~target & care:
            yield Gate("or", inner, signal), target, care & ~value
        if not value & target & care:
            yield Gate("and_not", inner, signal), target, care & ~value


def two_gates(
    signals: list[int], usable: list[int], target: int, care: int, tries: int, rng: random.Random
) -> tuple[Gate, Gate] | None:
    """Look for a gate to append, and a second that makes `target` from it."""
    choices = list(outer_gates(signals, usable, target, care, inner=len(signals)))
    for outer, inner_target, inner_care in rng.sample(choices, min(tries, len(choices))):
        if found := single_gates(signals, usable, inner_target, inner_care):
            return rng.choice(found), outer
    return None


def neighbour(circuit: Circuit, signals: list[int], rng: random.Random) -> Circuit:
    """Rebuild one random gate as a wire, as another gate, or as two."""
    victim = rng.randrange(FIRST_GATE, len(signals))
    target = signals[victim]
    care, usable = freedom(circuit, signals, victim)
    if wires := [signal for signal in usable if not (signals[signal] ^ target) & care]:
        return tidy(circuit.gates, circuit.outputs, {victim: rng.choice(wires)})

    rng.shuffle(usable)
    gates = list(circuit.gates)
    if rng.random() < TWO_GATE_SHARE and (
        pair := two_gates(signals, usable, target, care, PAIRS_TRIED_IN_STEP, rng)
    ):
        inner, gates[victim - FIRST_GATE] = pair
        return tidy([*gates, inner], circuit.outputs, {})
    if found := single_gates(signals, usable, target, care):
        gates[victim - FIRST_GATE] = rng.choice(found)
    return circuit if gates == circuit.gates else tidy(gates, circuit.outputs, {})


def wander(circuit: Circuit, rng: random.Random) -> Circuit:
    """Walk from neighbour to neighbour, seldom uphill, and return the last of the smallest."""
    best, signals = circuit, circuit.signals()
    for _ in range(STEPS_PER_ROUND):
        candidate = neighbour(circuit, signals, rng)
        if candidate is not circuit and accept(candidate, circuit, STEP_TEMPERATURE, rng):
            circuit, signals = candidate, candidate.signals()
            best = min(circuit, best, key=len)
    return best


def accept(candidate: Circuit, current: Circuit, temperature: float, rng: random.Random) -> bool:
    return rng.random() < math.exp((len(current) - len(candidate)) / temperature)


def minimise(box: int, rounds: int, rng: random.Random) -> Circuit:
    best = circuit = regrow(Circuit([], []), box, rng)
    for _ in range(rounds):
        pruned = tidy(circuit.gates, rng.sample(circuit.outputs, rng.choice((1, 2, 3, 3))), {})
        candidate = wander(regrow(pruned, box, rng), rng)
        if accept(candidate, circuit, ROUND_TEMPERATURE, rng):
            circuit = candidate
            best = min(best, circuit, key=len)
    return best


def load() -> dict[int, Circuit]:
    """Read the gate lists by box number, checking each against its table."""
    circuits = {}
    for paragraph in GATE_LISTS.read_text().split("\n\n")[1:]:
        (_, box), *gates, (_, *outputs) = map(str.split, paragraph.splitlines())
        circuit = Circuit(
            [Gate(operation, int(a), int(b)) for _, _, operation, a, b in gates],
            [int(output) for output in outputs],
        )
        if not circuit.computes(int(box)):
            raise SystemExit(f"{GATE_LISTS}: box {box} does not match its table")
        circuits[int(box)] = circuit
    return circuits


def save(circuits: dict[int, Circuit]) -> None:
    lines = [
        "# Written by des_circuits.py. Signals 0 to 5 are a box's input bits and 6 is all ones.",
        "# Inputs and outputs are most significant first. `and_not a b` is a & ~b.",
    ]
    for box, circuit in sorted(circuits.items()):
        lines += ["", f"box {box}"]
        lines += [f"{s} = {op} {a} {b}" for s, (op, a, b) in enumerate(circuit.gates, FIRST_GATE)]
        lines.append(f"outputs {' '.join(map(str, circuit.outputs))}")
    GATE_LISTS.write_text("\n".join(lines) + "\n")


def search(boxes: list[int], rounds: int, seed: int) -> None:
    """Search each box from a fresh start, and keep the result if it beats the known one."""
    known = load() if GATE_LISTS.exists() else {}
    for box in boxes:
        rng = random.Random(seed)
        found = minimise(box, rounds, rng)
        if box not in known or len(found) < len(known[box]):
            known[box] = found
            save(known)
        print(f"S{box}: found {len(found)} gates, best {len(known[box])}", flush=True)


def rust_function(box: int, circuit: Circuit) -> str:
    def name(signal: int) -> str:
        return "W::splat(-1)" if signal == ONE else f"x{signal}"

    statements = [
        f"let x{signal} = {name(a)}.{operation}({name(b)});"
        for signal, (operation, a, b) in enumerate(circuit.gates, FIRST_GATE)
    ]
    rows = [" ".join(statements[i : i + 3]) for i in range(0, len(statements), 3)]
    rows.append(f"[{', '.join(map(name, circuit.outputs))}]")
    return (
        f"/// {len(circuit)} gates.\n#[rustfmt::skip]\n#[inline(always)]\n"
        f"pub fn s{box}<W: Word>([x0, x1, x2, x3, x4, x5]: [W; 6]) -> [W; 4] {{\n"
        + "".join(f"    {row}\n" for row in rows)
        + "}\n"
    )


def cuda_function(box: int, circuit: Circuit) -> str:
    symbols = {"and": "& ", "or": "| ", "xor": "^ ", "and_not": "& ~"}

    def name(signal: int) -> str:
        return f"in[{signal}]" if signal < ONE else "~0u" if signal == ONE else f"x{signal}"

    gates = [
        f"x{signal} = {name(a)} {symbols[operation]}{name(b)}"
        for signal, (operation, a, b) in enumerate(circuit.gates, FIRST_GATE)
    ]
    rows = [f"const u32 {', '.join(gates[i : i + 3])};" for i in range(0, len(gates), 3)]
    rows.append(" ".join(f"out[{i}] = {name(s)};" for i, s in enumerate(circuit.outputs)))
    return (
        f"// {len(circuit)} gates.\nDEVICE void des_s{box}(const u32* in, u32* out) {{\n"
        + "".join(f"    {row}\n" for row in rows)
        + "}\n"
    )


def emit_cuda() -> None:
    heading = (
        "// The DES S-boxes as gates, most significant bit first.\n//\n"
        "// Generated by `tools/des_circuits.py emit`. Do not edit.\n"
        '#pragma once\n#include "common.cuh"\n'
    )
    functions = [cuda_function(box, circuit) for box, circuit in load().items()]
    CUDA_SOURCE.write_text("\n".join([heading, *functions]))


def emit_rust() -> None:
    heading = (
        "//! The DES S-boxes as gates, most significant bit first.\n//!\n"
        "//! Generated by `tools/des_circuits.py emit`. Do not edit.\n\n"
        "use super::bitslice::Word;\n"
    )
    functions = [rust_function(box, circuit) for box, circuit in load().items()]
    RUST_SOURCE.write_text("\n".join([heading, *functions]))


def main() -> None:
    boxes = list(range(1, len(S_BOXES) + 1))
    parser = argparse.ArgumentParser(description="Derive circuits for the DES S-boxes.")
    commands = parser.add_subparsers(dest="command", required=True)
    searching = commands.add_parser("search", help="look for smaller circuits")
    searching.add_argument("--rounds", type=int, default=20, help="for each box")
    searching.add_argument("--seed", type=int, default=0)
    searching.add_argument("--box", type=int, choices=boxes, action="append", help="default: all")
    commands.add_parser("emit", help="write the sources from the gate lists")
    arguments = parser.parse_args()
    if arguments.command == "search":
        search(arguments.box or boxes, arguments.rounds, arguments.seed)
    else:
        emit_rust()
        emit_cuda()


if __name__ == "__main__":
    main()
