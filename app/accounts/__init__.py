"""Accounts, teams, sessions and API tokens.

A function that takes a `Store` is a whole operation, and opens its own transactions. One that takes
a `Connection` is a step inside a transaction.
"""
