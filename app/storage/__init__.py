"""The one write path, the one read path, the catalogue and the background jobs."""
