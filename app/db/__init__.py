"""The catalogue: its tables, its transactions, and the locks between processes."""
