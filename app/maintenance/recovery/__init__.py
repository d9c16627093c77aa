"""Backups, and the ways to get a store or its files back."""
