"""Decides which device does each batch, and sees the batch through to exactly one result."""
