"""The benchmark's tables show no targets, and it still says when one is missed."""

import pytest

from bench.report import HEADING, compare, within


@pytest.mark.parametrize(
    ("target", "at_most", "met"),
    [(2, False, True), (3, False, False), (2, True, True), (1, True, False), (None, False, True)],
)
def test_a_ratio_is_held_to_its_target(target, at_most, met):
    row = compare("PUT", [200], "MinIO", [100], target, at_most=at_most)
    assert row.met is met
    assert str(row) == "| PUT | 200 MB/s | MinIO: 100 MB/s | 2.00 (2.00 to 2.00) |"
    assert {line.count("|") for line in HEADING.splitlines()} == {str(row).count("|")}


def test_a_miss_gives_the_figure_and_the_target():
    row = within("Memory", 300, 200, "MiB")
    assert not row.met
    assert row.describe_miss() == "Missed: Memory. Measured: 300 MiB. Target: Under 200 MiB."
