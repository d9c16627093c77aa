"""Runs the compose files where there is no Docker engine."""
