"""The administrators' routes: accounts, teams and the audit log."""
