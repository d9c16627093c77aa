"""The routes for health, devices and metrics."""
