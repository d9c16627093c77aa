"""Changing the master key, the root key and files' keys."""
