"""What operators look after: accounts, devices and health."""
