"""Bytes into and out of blobs."""
