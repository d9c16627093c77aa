"""The pages that a browser loads."""
