"""What an operator sees: health, devices, metrics and the audit log's routes."""
