"""Looks for smaller circuits of three-input gates.

The search is simulated annealing, from the best such circuit known or else from the two-input one.
Each step picks a gate, finds the inputs on which that gate matters, and rewires it so that it is
still right on those. Gates that nothing reads any more fall away.
"""

import math
import random
from collections.abc import Iterator

from tools.des import circuits
from tools.des.circuits import FIRST_GATE, ONE, ONES, Circuit
from tools.des.ternary_circuits import (
    GATE_LISTS,
    Inputs,
    Lut,
    TernaryCircuit,
    load,
    minterms,
    quadrants,
    save,
)

# A temperature is in gates: growth by that many is accepted one time in e.
TEMPERATURE = 0.2
STEPS_PER_ROUND = 2000
PAIRS_TRIED = 24
TWO_GATE_SHARE = 0.5


def lut_for(ones: int, inputs: Inputs, signals: list[int]) -> Lut:
    """The gate that gives 1 for each combination of its inputs that occurs within `ones`."""
    rows = enumerate(minterms(inputs, signals))
    return Lut(sum(1 << row for row, where in rows if where & ones), inputs)


def from_binary(circuit: Circuit) -> TernaryCircuit:
    signals, gates = circuit.signals(), []
    for signal, (_, a, b) in enumerate(circuit.gates, FIRST_GATE):
        # A table can hold any constant, so no gate reads one.
        a, b = (b if a == ONE else a), (a if b == ONE else b)
        gates.append(lut_for(signals[signal], (a, b, b), signals))
    return TernaryCircuit(gates, circuit.outputs)


def tidy(gates: list[Lut], outputs: list[int]) -> TernaryCircuit:
    """Renumber the gates so that each follows its operands, dropping those never read."""
    ordered: list[Lut] = []
    numbers = {source: source for source in range(FIRST_GATE)}

    def visit(signal: int) -> int:
        if signal not in numbers:
            table, (a, b, c) = gates[signal - FIRST_GATE]
            ordered.append(Lut(table, (visit(a), visit(b), visit(c))))
            numbers[signal] = FIRST_GATE + len(ordered) - 1
        return numbers[signal]

    return TernaryCircuit(ordered, [visit(output) for output in outputs])


def freedom(circuit: TernaryCircuit, signals: list[int], victim: int) -> tuple[int, list[int]]:
    """Return the inputs on which a signal matters, and the signals that don't depend on it."""
    flipped, dependants = list(signals), {victim}
    flipped[victim] ^= ONES
    for signal in range(victim + 1, len(signals)):
        gate = circuit.gates[signal - FIRST_GATE]
        if not dependants.isdisjoint(gate.inputs):
            flipped[signal] = gate.output(flipped)
            dependants.add(signal)
    care = 0
    for output in circuit.outputs:
        care |= flipped[output] ^ signals[output]
    return care, [each for each in range(len(signals)) if each != ONE and each not in dependants]


def undecided(target: int, a: int, b: int, care: int) -> list[int]:
    """Divide `care` by two signals, and keep the parts in which `target` still varies."""
    return [part for part in quadrants(a, b, care) if part & target not in (0, part)]


def triples(
    signals: list[int], usable: list[int], pairs: list[tuple[int, int]], target: int, care: int
) -> Iterator[Inputs]:
    """Complete the pairs to inputs that determine `target` wherever `care` is set."""
    for a, b in pairs:
        thirds, parts = usable, undecided(target, signals[a], signals[b], care)
        for part in parts:
            wanted = part & target, part & ~target
            thirds = [c for c in thirds if signals[c] & part in wanted]
        yield from ((a, b, c) for c in (thirds if parts else [b]))


def neighbour(circuit: TernaryCircuit, signals: list[int], rng: random.Random) -> TernaryCircuit:
    """Rebuild one random gate as another gate, or as two."""
    victim = rng.randrange(FIRST_GATE, len(signals))
    gates, target = list(circuit.gates), signals[victim]
    care, usable = freedom(circuit, signals, victim)
    # Other inputs are most often found among those that already lead to the gate.
    near = list(gates[victim - FIRST_GATE].inputs)
    near += [each for at in near if at >= FIRST_GATE for each in gates[at - FIRST_GATE].inputs]
    pairs = [(rng.choice(near), rng.choice(rng.choice((near, usable)))) for _ in range(PAIRS_TRIED)]

    if rng.random() < TWO_GATE_SHARE:
        # The inner gate must settle what the outer pair leaves open, either way up in each part.
        a, b = pairs.pop()
        parts = undecided(target, signals[a], signals[b], care)
        inner = sum(part & rng.choice((target, ~target)) for part in parts)
        if parts and (found := list(triples(signals, usable, pairs, inner, sum(parts)))):
            gates.append(lut_for(inner, rng.choice(found), signals))
            extended = [*signals, gates[-1].output(signals)]
            gates[victim - FIRST_GATE] = lut_for(target & care, (a, b, len(signals)), extended)
    elif found := list(triples(signals, usable, pairs, target, care)):
        gates[victim - FIRST_GATE] = lut_for(target & care, rng.choice(found), signals)
    return circuit if gates == circuit.gates else tidy(gates, circuit.outputs)


def minimise(circuit: TernaryCircuit, rounds: int, rng: random.Random) -> TernaryCircuit:
    best, signals = circuit, circuit.signals()
    for _ in range(rounds * STEPS_PER_ROUND):
        candidate = neighbour(circuit, signals, rng)
        odds = math.exp((len(circuit) - len(candidate)) / TEMPERATURE)
        if candidate is not circuit and rng.random() < odds:
            circuit, signals = candidate, candidate.signals()
            best = min(best, circuit, key=len)
    return best


def search(boxes: list[int], rounds: int, seed: int) -> None:
    known = load() if GATE_LISTS.exists() else {}
    for box in boxes:
        start = known.get(box) or from_binary(circuits.load()[box])
        known[box] = minimise(start, rounds, random.Random(seed))
        save(known)
        print(f"S{box}: from {len(start)} gates to {len(known[box])}", flush=True)
