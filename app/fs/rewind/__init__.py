"""Putting a folder back as it was at a moment, from the change log, the trash and old versions."""
