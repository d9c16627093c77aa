"""Readiness checks, and metrics that add up over a server's workers."""
