"""Benchmarks: each figure beside its peer. docs/reference/performance.md has the method."""
