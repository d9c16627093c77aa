"""What an operator sees: health, metrics and the audit log's routes."""
