"""Sharing folders with colleagues and teams."""
