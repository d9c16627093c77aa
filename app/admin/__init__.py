"""What operators look at: devices and health."""
