"""Benchmarks: each figure beside its peer, in one run. docs/performance.md has the method."""
