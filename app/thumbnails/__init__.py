"""Thumbnails: made by a process that has no keys, and kept sealed beside their version."""
