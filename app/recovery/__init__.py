"""Scrub, backup, and the ways back from a disaster."""
