"""The scheduler's pure parts: costs, policies and states."""

import itertools
from typing import get_args

import pytest

from offload.scheduler import health
from offload.scheduler.costs import Cost, Timed
from offload.scheduler.policy import AS_NAMED, FASTEST, MOST_DEPTH, Offer, Rule

MIB = 1 << 20
SPARE_CPU = Rule(spare_cpu=True, patience=0.1)


def offer(ms_per_mib, fixed_ms=0.001, wait_ms=0, cpu_ms=0, call_ms=0):
    cost = Cost(ms_per_mib / 1000 / MIB, fixed_ms / 1000, cpu_ms / 1000 / MIB, call_ms / 1000)
    return Offer(cost, width=1, depth=1, wait=wait_ms / 1000)


def cpu(ms_per_mib=10, **more):
    return offer(ms_per_mib, cpu_ms=ms_per_mib, **more)


@pytest.mark.parametrize(
    ("rule", "offers", "size", "chosen"),
    [
        (FASTEST, [cpu(), offer(1, fixed_ms=1)], MIB, 1),
        (FASTEST, [cpu(), offer(1, fixed_ms=1)], 4096, 0),
        (FASTEST, [cpu(), offer(1, wait_ms=10)], MIB, 0),
        (FASTEST, [cpu(wait_ms=50), offer(30), offer(20, wait_ms=15)], MIB, 1),
        (FASTEST, [cpu(wait_ms=500), offer(10_000)], MIB, 0),
        (FASTEST, [cpu(wait_ms=500), offer(1, cpu_ms=9)], MIB, 0),
        (SPARE_CPU, [cpu(), offer(50), offer(30)], MIB, 2),
        (SPARE_CPU, [cpu(), offer(30, wait_ms=79)], MIB, 1),
        (SPARE_CPU, [cpu(), offer(30, wait_ms=81)], MIB, 0),
        (SPARE_CPU, [cpu()], MIB, 0),
        (SPARE_CPU, [cpu(wait_ms=500), offer(1, cpu_ms=10)], MIB, 0),
        (SPARE_CPU, [offer(10, cpu_ms=0), offer(1, cpu_ms=0)], MIB, 0),
        (SPARE_CPU, [cpu(), offer(1, cpu_ms=2, call_ms=0.4)], MIB, 1),
        (SPARE_CPU, [cpu(), offer(1, cpu_ms=2, call_ms=0.4)], MIB // 16, 0),
        (AS_NAMED, [cpu(), offer(10_000, wait_ms=10**6, cpu_ms=99)], MIB, 1),
    ],
    ids=[
        "large to the faster",
        "small to the nearer",
        "around a queue",
        "among three",
        "never to a crawler",
        "never where copies cost what the cipher does",
        "spare-cpu prefers the fastest accelerator",
        "spare-cpu within its delay",
        "spare-cpu spills",
        "spare-cpu with none",
        "spare-cpu never where it spares none",
        "nor where the clock was too coarse to tell",
        "where a batch outweighs its call",
        "never where the call outweighs the batch",
        "named, whatever it takes",
    ],
)
def test_choices(rule, offers, size, chosen):
    assert rule.choose(offers, size) == chosen


def test_a_stream_works_ahead_only_as_far_as_it_pays():
    assert FASTEST.depth([cpu()]) == FASTEST.depth([cpu(), offer(10_000)]) == 1
    depths = [FASTEST.depth([cpu(), offer(ms)]) for ms in (10, 50, 200)]
    assert 2 <= depths[0] < depths[1] < depths[2] <= MOST_DEPTH


def test_a_fit_finds_the_line_and_survives_noise():
    cost = Cost.through(Timed(16, 0.002 + 16e-9, 4e-4), Timed(MIB, 0.002 + MIB * 1e-9, 5e-4))
    assert cost[:2] == pytest.approx((1e-9, 0.002))
    assert (cost.cpu_seconds(16), cost.cpu_seconds(MIB)) == pytest.approx((4e-4, 5e-4))
    assert min(Cost.through(Timed(16, 0.5), Timed(MIB, 0.1))[:2]) > 0


def test_real_batches_correct_both_terms():
    truth, cost = Cost(4e-9, 1e-4), Cost(1e-9, 1e-3)
    for size in [4096, MIB] * 100:
        cost = cost.corrected(size, truth.seconds(size))
    assert cost[:2] == pytest.approx(truth[:2], rel=0.02)
    assert cost.corrected(MIB, 1000).seconds(MIB) < 1.5 * cost.seconds(MIB)


def test_only_a_passed_test_makes_ready_and_retirement_is_final():
    for state, event in itertools.product(get_args(health.State), get_args(health.Event)):
        following = health.after(state, event)
        if following == "ready" != state:
            assert (state, event) == ("testing", "passed")
        if state == "retired" or (
            event in ("lied", "broke") and state not in ("absent", "standby")
        ):
            assert following == "retired"
