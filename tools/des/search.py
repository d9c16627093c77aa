"""Looks for smaller circuits.

The search is simulated annealing at two scales. A round tears out some of the outputs
and builds them again from what is left. Each step within it then picks a gate, finds the
inputs on which that gate matters, and rewires it so that it is still right on those.
Gates that nothing reads any more fall away.
"""

import math
import random
from collections.abc import Iterator
from itertools import combinations, product

from tools.des.circuits import (
    FIRST_GATE,
    GATE_LISTS,
    ONE,
    ONES,
    OPERATIONS,
    Circuit,
    Gate,
    load,
    save,
    truth_tables,
)

# Found by trial. A temperature is in gates: growth by that many is accepted one time in e.
SPLITS_TRIED = 9
PAIRS_TRIED_IN_BUILD = 100
PAIRS_TRIED_IN_STEP = 8
STEPS_PER_ROUND = 2000
STEP_TEMPERATURE = 0.25
ROUND_TEMPERATURE = 0.7
TWO_GATE_SHARE = 0.7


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
