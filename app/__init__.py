"""Strongroom: a self-hosted file store that encrypts every file and name at rest."""
