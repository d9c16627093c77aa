"""Strongroom as a service of systemd's: its unit, and the places on the machine that it uses."""
